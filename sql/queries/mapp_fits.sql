-- MaPP: how well the pseudowords fit, and the share that decode to the focus word at their own position.
SELECT count(*) AS pseudowords,
       median(loss) AS median_loss, max(loss) AS highest_loss,
       median(norm) AS median_norm, median(evaluations) AS median_evaluations,
       avg((lower(decodes_to) = lower(focus))::INTEGER) AS decode_to_focus,
       avg(agreement) AS agreement
FROM pseudowords
HAVING count(*) > 0;
