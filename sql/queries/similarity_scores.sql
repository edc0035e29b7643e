-- Spearman's correlation on each similarity benchmark, beside the paper's. A quoted system was not run here.
-- $layer BIGINT = NULL: the layer; by default the last one stored
SELECT dataset, method, pairs, dropped, spearman, low, high, paper_value, quoted
FROM similarity
WHERE layer = $layer OR layer IS NULL
ORDER BY unit DESC, dataset, quoted, layer IS NULL, method
