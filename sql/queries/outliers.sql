-- The tokens with the lowest silhouettes, in context, with the nearest other type.
-- $type VARCHAR = NULL: only the tokens of this word piece
-- $width BIGINT = 45: characters of context on each side
-- $limit BIGINT = 20: how many tokens
-- $layer BIGINT = NULL: the layer; by default the last one stored
SELECT token_id, silhouette, other.type AS nearest_type,
    right(left(text, char_start), $width) AS before,
    text[char_start + 1 : char_end] AS match,
    left(text[char_end + 1 :], $width) AS after
FROM silhouettes s
JOIN tokens t USING (token_id)
JOIN sentences USING (sentence_id)
JOIN types other ON other.type_id = s.nearest_type_id
WHERE layer = $layer AND NOT special AND ($type IS NULL OR t.type = $type)
ORDER BY silhouette, token_id
LIMIT $limit
