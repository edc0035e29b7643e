-- The most typical lines of each cluster that `senses` found for a word. A repeated line is shown once.
-- $word VARCHAR: the word, as the table `sense_words` has it
-- $width BIGINT = 45: characters of context on each side
-- $limit BIGINT = 5: lines for each cluster
-- $layer BIGINT = NULL: the layer; by default the last one stored
WITH lines AS (
    SELECT sense, arg_min(token_id, (distance, token_id)) AS token_id, min(distance) AS distance,
        right(left(text, word_start), $width) AS before,
        text[word_start + 1 : word_end] AS match,
        left(text[word_end + 1 :], $width) AS after
    FROM senses JOIN tokens USING (token_id) JOIN sentences USING (sentence_id)
    WHERE word = $word AND layer = $layer
    GROUP BY ALL
)
SELECT sense, token_id, before, match, after
FROM lines
QUALIFY row_number() OVER (PARTITION BY sense ORDER BY distance, token_id) <= $limit
ORDER BY sense, distance, token_id
