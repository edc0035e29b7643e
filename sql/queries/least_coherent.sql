-- The least coherent types, by mean silhouette with each token left out of its own centroid.
-- $min_count BIGINT = 10: the fewest tokens that a type must have
-- $limit BIGINT = 20: how many types
-- $layer BIGINT = NULL: the layer; by default the last one stored
SELECT type, tokens, loo_mean_silhouette, mean_silhouette, negative_share
FROM type_cohesion
WHERE layer = $layer AND tokens >= $min_count AND loo_mean_silhouette IS NOT NULL
ORDER BY loo_mean_silhouette ASC, type_id
LIMIT $limit
