-- The commonest words that have a letter, with the most pieces that each is cut into. Case counts if the model is cased.
-- $min_pieces BIGINT = 1: only words that somewhere have this many pieces
-- $limit BIGINT = 20: how many words
SELECT first(word_name(word, $_fold_case) ORDER BY count DESC, word) AS word,
    sum(count)::BIGINT AS count, max(pieces) AS pieces
FROM (SELECT word, count(*) AS count, max(token_count) AS pieces FROM {words} GROUP BY word) forms
WHERE regexp_matches(forms.word, '\p{L}')
GROUP BY match_key(forms.word, $_fold_case)
HAVING max(forms.pieces) >= $min_pieces
ORDER BY 2 DESC, 1
LIMIT $limit
