-- What `where` can name when tokens are selected.
SELECT t.*, w.word, w.lemma, w.pos, s.text, d.document_id, d.name, d.metadata, i.kind
FROM tokens t
JOIN sentences s USING (sentence_id)
JOIN documents d USING (document_id)
JOIN inputs i USING (input_id)
LEFT JOIN words w ON w.sentence_id = t.sentence_id AND w.word_id = t.word_id
