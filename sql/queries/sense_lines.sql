-- The most typical lines of each cluster that `senses` found for a word. A repeated line is shown once.
-- $word VARCHAR: a word that was clustered
-- $width BIGINT = 45: characters of context on each side
-- $limit BIGINT = 5: lines for each cluster
-- $layer BIGINT = NULL: the layer; by default the highest that the word was clustered in
-- $key VARCHAR = NULL: its --key, or `word` for its spelling; by default the spelling, if that was clustered
-- $unit VARCHAR = NULL: `words` or `targets`; by default the targets, if those were clustered
WITH clustered AS (
    -- A cased model can have both Bank and bank.
    SELECT word, layer, word_key, of_targets FROM sense_words
    WHERE match_key(word) = match_key($word) AND ($layer IS NULL OR layer = $layer)
        AND ($key IS NULL OR coalesce(word_key, 'word.word') IN ($key, 'word.' || $key))
        AND ($unit IS NULL OR $unit = if(of_targets, 'targets', 'words'))
    ORDER BY word = $word DESC, match_key(word, false) = match_key($word, false) DESC, word,
        of_targets NULLS LAST, word_key NULLS FIRST, layer DESC
    LIMIT 1
),
uses AS (
    SELECT sense, token_id, distance, sentence_id, word_start, word_end
    FROM senses SEMI JOIN clustered ON (senses.word, senses.layer) = (clustered.word, clustered.layer)
        AND senses.word_key IS NOT DISTINCT FROM clustered.word_key
        AND senses.of_targets IS NOT DISTINCT FROM clustered.of_targets
    JOIN tokens USING (token_id)
),
lines AS (
    SELECT sense, arg_min(token_id, (distance, token_id)) AS token_id, min(distance) AS distance, before, match, after
    FROM in_context('uses', $width)
    GROUP BY ALL
)
SELECT sense, token_id, before, match, after
FROM lines
QUALIFY row_number() OVER (PARTITION BY sense ORDER BY distance, token_id) <= $limit
ORDER BY sense, distance, token_id
