"""Real darktable on a virtual screen, with a library of its own."""

import json
import os
import signal
import sqlite3
import subprocess
from contextlib import closing

_PRELUDE = """
dt = require 'darktable'
dt.control.sleep(700)  -- Let the window finish starting.
function photo(name)
  for _, image in ipairs(dt.database) do if image.filename == name then return image end end
end
function tag(name, text) dt.tags.attach(dt.tags.create(text), photo(name)) end
function untag(name, text) dt.tags.detach(dt.tags.find(text), photo(name)) end
function rate(name, stars) photo(name).rating = stars end  -- This also writes its sidecar.
"""
_TEXTS = {0: "creator", 2: "title", 3: "description", 4: "rights"}


class Darktable:
    def __init__(self, home, *settings):
        self.home, self.settings = home, settings
        (home / "config").mkdir(parents=True)

    def run(self, lua):
        """Start darktable, do this, and quit.

        Its Lua thread can deadlock with its window on a busy machine. The steps can be repeated, so
        it is then started again.
        """
        script = f"{_PRELUDE} ok, why = pcall(function() {lua} end) print(why or 'all done')"
        options = ["--configdir", self.home / "config", "--cachedir", self.home / "cache"]
        options += [word for setting in self.settings for word in ("--conf", setting)]
        options += ["--disable-opencl", "--luacmd", f"{script} io.flush() os.exit(0)"]
        for seconds in 15, 30, 45, 60, 120:
            output, has_ended = self._started(options, seconds)
            if has_ended or "all done" in output:
                break
        assert "all done" in output, output

    def _started(self, options, seconds):
        for lock in (self.home / "config").glob("*.lock"):
            lock.unlink()
        with subprocess.Popen(
            ["xvfb-run", "--auto-servernum", "darktable", *options],
            env=os.environ | {"HOME": str(self.home), "NO_AT_BRIDGE": "1"},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        ) as program:
            try:
                return program.communicate(timeout=seconds)[0], True
            except subprocess.TimeoutExpired:
                os.killpg(program.pid, signal.SIGKILL)
                return program.communicate()[0], False

    def read(self, folder, then=""):
        """Import a folder's photos. For those that it has already, it reads the sidecars again."""
        photos = [path for path in sorted(folder.iterdir()) if path.suffix == ".jpg"]
        self.run("".join(f"dt.database.import({json.dumps(str(p))}) " for p in photos) + then)

    def shows(self):
        """By file name: the rating, texts, colour labels and tags in its library."""
        with closing(sqlite3.connect(self.home / "config" / "library.db")) as library:
            library.execute("attach ? as data", [str(self.home / "config" / "data.db")])

            def rows(query, *values):
                return library.execute(query, values).fetchall()

            tags = "select name from tagged_images join data.tags on id = tagid where imgid = ?"
            return {
                name: {
                    "rating": flags & 7,
                    "camera": camera,
                    "colours": rows("select color from color_labels where imgid = ?", number),
                    "tags": {tag for (tag,) in rows(tags, number) if "darktable|" not in tag},
                }
                | {
                    _TEXTS.get(key, key): text
                    for key, text in rows("select key, value from meta_data where id = ?", number)
                }
                for number, name, flags, *camera in rows(
                    "select id, filename, flags, datetime_taken, latitude, orientation from images"
                )
            }
