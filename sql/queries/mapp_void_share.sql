-- MaPP: by epsilon, the share of perturbed vectors that are voids, among probes with a sense.
-- In `lower` all of the top 5 words are judged `neither`. In `upper` they may be unjudged too.
WITH points AS (
    SELECT epsilon, probe_id, direction,
           bool_and(sense = 'neither')::INTEGER AS void,
           bool_and(sense IN ('neither', 'unjudged'))::INTEGER AS perhaps
    FROM mapp_predictions
    WHERE experiment = 'perturbation' AND rank <= 5 AND verdict IS NOT NULL
    GROUP BY ALL
)
SELECT epsilon, count(*) AS vectors, sum(void)::BIGINT AS voids, avg(void) AS lower, avg(perhaps) AS upper
FROM points
GROUP BY epsilon
ORDER BY epsilon;
