-- The documents' metadata fields, with how many documents have a value and how many values there are.
SELECT field, count(value) AS documents, count(DISTINCT value) AS distinct_values,
    arg_min(value, document_id) AS first_value
FROM (
    SELECT document_id, unnest(json_keys(metadata)) AS field,
        unnest(json_extract_string(metadata, '$.*')) AS value
    FROM documents
)
GROUP BY field
ORDER BY field
