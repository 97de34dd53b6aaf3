"""Writes changed copies of an exported archive."""

import json
import zipfile


def is_graph(name):
    return name.endswith(("models/model.json", "serialized_exported_program.json"))


def rewritten(source, path, change, compression=zipfile.ZIP_STORED):
    """`change(name, content)` gives the files that take the place of each."""
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(path, "w", compression) as new:
        for name in old.namelist():
            for new_name, content in change(name, old.read(name)):
                new.writestr(new_name, content)
    return path


def with_graph(source, path, change):
    """`change(document)` edits the graph's JSON in place."""

    def edit(name, content):
        if not is_graph(name):
            return [(name, content)]
        document = json.loads(content)
        change(document)
        return [(name, json.dumps(document))]

    return rewritten(source, path, edit)


def nodes(document):
    return document["graph_module"]["graph"]["nodes"]
