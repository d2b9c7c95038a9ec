"""One module for each format that is read. `formats.READERS` names them."""
