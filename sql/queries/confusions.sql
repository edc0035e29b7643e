-- Pairs of types, by how many tokens of the first lie nearer to the second's centroid than to their own.
-- $type VARCHAR = NULL: only the tokens of this word piece
-- $limit BIGINT = 20: how many pairs
-- $layer BIGINT = NULL: the layer; by default the last one stored
SELECT own.type, other.type AS nearer_type, count(*) AS tokens, count(*) / own.count AS share_of_type
FROM silhouettes s
JOIN types own ON own.type_id = s.type_id
JOIN types other ON other.type_id = s.nearest_type_id
WHERE s.layer = $layer AND s.silhouette < 0 AND ($type IS NULL OR own.type = $type)
GROUP BY own.type_id, own.type, own.count, other.type_id, other.type
ORDER BY tokens DESC, own.type_id, other.type_id
LIMIT $limit
