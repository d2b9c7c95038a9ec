"""Makes the README's links absolute in the metadata, since PyPI and the hub have no files."""

import re
from pathlib import Path

from hatchling.metadata.plugin.interface import MetadataHookInterface

RELATIVE_LINK = re.compile(r"(?<=\]\()(?![a-z]+:|#)[^)\s]+")
PICTURES = ".png", ".jpg", ".gif", ".svg"


class ReadmeHook(MetadataHookInterface):
    def update(self, metadata):
        text = Path(self.root, "README.md").read_text("utf-8")
        if address := metadata.get("urls", {}).get("Repository"):
            address = address.rstrip("/").removesuffix(".git")

            # Links lead to the release's tag, so that its page keeps the manual that fits it.
            def absolute(link):
                view = "raw" if link[0].endswith(PICTURES) else "blob"
                return f"{address}/{view}/v{metadata['version']}/{link[0]}"

            text = RELATIVE_LINK.sub(absolute, text)
        metadata["readme"] = {"content-type": "text/markdown", "text": text}
