-- The spans that `--span-column` marked, in context, in corpus order.
-- $word VARCHAR = NULL: only the targets that are this word or phrase
-- $width BIGINT = 45: characters of context on each side
-- $limit BIGINT = NULL: how many; by default all
WITH shown AS (
    SELECT target_id, token_start, sentence_id, char_start AS word_start, char_end AS word_end
    FROM targets WHERE $word IS NULL OR match_key(target, $_fold_case) = match_key($word, $_fold_case)
    ORDER BY target_id
    LIMIT $limit
)
SELECT target_id, token_start AS token_id, name AS document, before, match, after
FROM in_context('shown', $width) JOIN documents USING (document_id)
ORDER BY target_id
