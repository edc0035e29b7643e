-- How well the clusters of `senses` match the labels, for the given and the spread ones apart.
-- `purity` is the share of occurrences that have their cluster's commonest label.
-- $layer BIGINT = NULL: the layer; by default each one that a word was clustered in
WITH cells AS (
    SELECT (senses.word, senses.layer, senses.word_key, of_targets) AS result, senses.word,
        senses.layer, senses.word_key, of_targets, source, sense, label, count(*)::DOUBLE AS n
    FROM senses JOIN labels USING (token_id) WHERE $layer IS NULL OR senses.layer = $layer GROUP BY ALL
),
margins AS (
    SELECT *, sum(n) OVER (PARTITION BY result, source, sense) AS in_sense,
        sum(n) OVER (PARTITION BY result, source, label) AS in_label,
        row_number() OVER (PARTITION BY result, source, sense ORDER BY n DESC) = 1 AS commonest
    FROM cells
),
pairs AS (
    SELECT word, layer, word_key, of_targets, source, sum(n) AS total,
        sum(n) FILTER (commonest) AS pure, sum(n * (n - 1)) AS together,
        sum(n * (in_sense - 1)) AS by_sense, sum(n * (in_label - 1)) AS by_label,
        by_sense * by_label / nullif(total * (total - 1), 0) AS chance
    FROM margins GROUP BY word, layer, word_key, of_targets, source
)
SELECT word, source, total::BIGINT AS labelled,
    (together - chance) / nullif((by_sense + by_label) / 2 - chance, 0) AS adjusted_rand, pure / total AS purity,
    layer, word_key, of_targets
FROM pairs ORDER BY word, layer, word_key, of_targets, source
