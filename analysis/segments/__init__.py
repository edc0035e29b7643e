"""Does a sentence's slot shift its tokens? The second experiment of `analyze`."""
