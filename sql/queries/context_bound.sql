-- The words of one piece that their context changes most: those with the lowest self-similarity in `geometry`.
-- $min_count BIGINT = 10: the fewest tokens that a word must have
-- $limit BIGINT = 20: how many words
-- $layer BIGINT = NULL: the layer; by default the last one stored
WITH spelled AS (
    -- A piece counts as a word if it is mostly a whole one. The first million tokens are enough to tell.
    SELECT type_id, mode(word ORDER BY word DESC) AS word
    FROM (SELECT token_id, type_id FROM tokens WHERE token_id < 1048576) LEFT JOIN (
        SELECT token_start AS token_id, word FROM words WHERE token_start < 1048576 AND token_count = 1
    ) USING (token_id)
    GROUP BY type_id HAVING 2 * count(word) > count(*)
)
SELECT word, type, tokens, self_similarity, adjusted
FROM self_similarity JOIN spelled USING (type_id)
WHERE layer = $layer AND tokens >= $min_count AND regexp_matches(word, '\pL')
ORDER BY self_similarity, type_id
LIMIT $limit
