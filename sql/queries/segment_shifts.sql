-- The types whose centroid moves most between first and second sentences, beyond what the null gives.
-- $min_count BIGINT = 10: the fewest tokens that a type must have in each segment
-- $limit BIGINT = 20: how many types
-- $layer BIGINT = NULL: the layer; by default the last one stored
SELECT type, count_first, count_second, squared_gap, null_gap, null_gap_sd, squared_gap - null_gap AS excess
FROM segment_shift
WHERE layer = $layer AND least(count_first, count_second) >= $min_count AND null_gap IS NOT NULL
ORDER BY excess DESC, type_id
LIMIT $limit
