-- MaPP: by alpha, the shares of the top 1, 5 and 20 predictions in a pair's first sense, its second, or neither.
-- Every pair counts once, also one that is decoded in two frames.
WITH by_pair AS (
    SELECT top, alpha, pair_id,
           avg((verdict = 'a')::INTEGER) AS sense_a,
           avg((verdict = 'b')::INTEGER) AS sense_b,
           avg((verdict = 'both')::INTEGER) AS both_senses,
           avg((verdict = 'neither')::INTEGER) AS neither,
           avg((verdict = 'unjudged')::INTEGER) AS unjudged
    FROM mapp_predictions JOIN (VALUES (1), (5), (20)) AS tops(top) ON rank <= top
    WHERE alpha IS NOT NULL AND verdict IS NOT NULL
    GROUP BY ALL
)
SELECT top, alpha, count(*) AS pairs, avg(COLUMNS(* EXCLUDE (top, alpha, pair_id)))
FROM by_pair
GROUP BY top, alpha
ORDER BY top, alpha;
