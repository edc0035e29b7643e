-- What `where` can name when whole words are selected. Token columns are those of the first piece.
-- An occurrence of $_word begins where a word begins and ends where one ends, so `well-worn` is found too.
WITH openings AS (
    SELECT w.*, s.text, s.document_id,
        coalesce(w.word_start + length($_word::VARCHAR), w.word_end) AS stop,
        substr(s.text, w.word_start + 1, stop - w.word_start) AS written
    FROM words w JOIN sentences s USING (sentence_id)
    WHERE $_word IS NULL OR starts_with(lower($_word), lower(w.word)) OR starts_with($_word, w.word)
)
SELECT t.*, closing.token_start + closing.token_count - o.token_start AS token_count,
    o.written AS word, o.word_start, o.stop AS word_end, o.lemma, o.pos,
    o.text, d.document_id, d.name, d.metadata, i.kind
FROM openings o
JOIN words closing ON closing.sentence_id = o.sentence_id AND closing.word_end = o.stop
JOIN tokens t ON t.token_id = o.token_start
JOIN documents d ON d.document_id = o.document_id
JOIN inputs i ON i.input_id = t.input_id
WHERE CASE
    WHEN $_word IS NULL THEN closing.word_id = o.word_id
    ELSE closing.word_id >= o.word_id AND closing.word_end > closing.word_start AND o.word_end > o.word_start
        AND (o.written = $_word OR $_fold AND lower(o.written) = lower($_word))
END
