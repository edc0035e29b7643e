-- The commonest words that have a letter, in lower case, with the most pieces that each is cut into.
-- $min_pieces BIGINT = 1: only words that somewhere have this many pieces
-- $limit BIGINT = 20: how many words
SELECT lower(word) AS word, count(*) AS count, max(token_count) AS pieces
FROM words
WHERE regexp_matches(word, '\p{L}')
GROUP BY 1
HAVING pieces >= $min_pieces
ORDER BY count DESC, 1
LIMIT $limit
