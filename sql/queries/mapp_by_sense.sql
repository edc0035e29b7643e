-- MaPP: the share of the top 5 predictions that have the probe's sense, by focus word and sense.
-- `lower` counts unjudged words as wrong and `upper` as correct.
SELECT experiment, lower(focus) AS focus, sense_a AS sense, method,
       count(DISTINCT probe_id) AS probes,
       avg((verdict = 'correct')::INTEGER) AS lower,
       avg((verdict <> 'wrong')::INTEGER) AS upper
FROM mapp_predictions
WHERE experiment IN ('specialization', 'generalization') AND rank <= 5 AND verdict IS NOT NULL
GROUP BY ALL
ORDER BY experiment DESC, focus, sense, method DESC;
