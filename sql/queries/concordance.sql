-- A word's occurrences in context, in corpus order.
-- $word VARCHAR: a whole word or phrase, in any case
-- $width BIGINT = 45: characters of context on each side
-- $limit BIGINT = NULL: how many; by default all
WITH openings AS (
    SELECT sentence_id, token_start, word_start, word_start + length(nfc_normalize($word)) AS word_end
    FROM words WHERE word <> '' AND starts_with(lower(nfc_normalize($word)), lower(word))
)
SELECT token_start AS token_id, name AS document,
    right(left(text, word_start), $width) AS before,
    text[word_start + 1 : word_end] AS match,
    left(text[word_end + 1 :], $width) AS after
FROM openings SEMI JOIN words USING (sentence_id, word_end)
JOIN sentences USING (sentence_id)
JOIN documents USING (document_id)
WHERE lower(text[word_start + 1 : word_end]) = lower(nfc_normalize($word))
ORDER BY token_id
LIMIT $limit
