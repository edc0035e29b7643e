// A word's senses, above its map.
