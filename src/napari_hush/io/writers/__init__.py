"""One module for each format that is written. `formats.OUTPUT_FORMATS` names them."""
