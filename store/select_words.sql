-- What `where` can name when whole words are selected. Token columns are those of the first piece.
-- An occurrence of one of $_words begins where a word begins and ends where one ends, so `well-worn` is found too.
WITH asked AS (
    SELECT DISTINCT CASE WHEN $_fold THEN lower(one) ELSE one END AS query FROM unnest($_words::VARCHAR[]) AS given(one)
),
prefixes AS (SELECT query, lower(left(query, unnest(range(1, length(query) + 1)))) AS prefix FROM asked),
openings AS (
    SELECT w.*, query, s.text, s.document_id,
        coalesce(w.word_start + length(query), w.word_end) AS stop,
        substr(s.text, w.word_start + 1, stop - w.word_start) AS written
    FROM words w LEFT JOIN prefixes ON lower(w.word) = prefix JOIN sentences s USING (sentence_id)
    WHERE $_words::VARCHAR[] IS NULL OR query IS NOT NULL
)
SELECT t.*, closing.token_start + closing.token_count - o.token_start AS token_count,
    o.written AS word, coalesce(query, CASE WHEN $_fold THEN lower(o.written) ELSE o.written END) AS query,
    o.word_start, o.stop AS word_end, o.lemma, o.pos, o.text, d.document_id, d.name, d.metadata, i.kind
FROM openings o
JOIN words closing ON closing.sentence_id = o.sentence_id AND closing.word_end = o.stop
JOIN tokens t ON t.token_id = o.token_start
JOIN documents d ON d.document_id = o.document_id
JOIN inputs i ON i.input_id = t.input_id
WHERE CASE
    WHEN o.query IS NULL THEN closing.word_id = o.word_id
    ELSE closing.word_id >= o.word_id AND closing.word_end > closing.word_start AND o.word_end > o.word_start
        AND o.query = CASE WHEN $_fold THEN lower(o.written) ELSE o.written END
END
