-- A word's count for each value of a metadata field, and its rate in the whole corpus's words (marks included).
-- $word VARCHAR: a whole word or phrase
-- $field VARCHAR: a metadata field, in any case
WITH fields AS (SELECT document_id, {field} AS typed FROM documents),
found AS (SELECT document_id, sum(uses) AS occurrences FROM ({uses}) GROUP BY document_id),
sizes AS ({sizes})
SELECT typed::VARCHAR AS value,
    CASE WHEN $_is_counted OR NOT $_is_sample THEN coalesce(sum(occurrences), 0)::BIGINT END AS count,
    sum(size)::BIGINT AS words,
    CASE WHEN $_is_counted THEN 1e6 * count / words END AS per_million
FROM fields JOIN sizes USING (document_id) LEFT JOIN found USING (document_id)
GROUP BY typed
ORDER BY typed
