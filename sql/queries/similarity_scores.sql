-- Spearman's correlation on each word or sentence benchmark, beside the paper's. A quoted system was not run here.
-- `paper_setting` says whether this run's setting is the paper's. Release 1.0 did not record that.
-- $layer BIGINT = NULL: the layer; by default the last one stored
SELECT dataset, method, pairs, dropped, spearman, low, high, paper_value, quoted,
       if(paper_value IS NULL, NULL, coalesce(paper_setting, 'not recorded: see the report')) AS paper_setting,
       coalesce(space, 'raw') AS space
FROM similarity
WHERE (layer = $layer OR layer IS NULL) AND unit <> 'use'
ORDER BY unit DESC, dataset, quoted, layer IS NULL, method
