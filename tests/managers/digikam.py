"""Real digiKam on a virtual screen, with a collection of its own."""

import os
import sqlite3
import subprocess
import time
from contextlib import closing, contextmanager

_SETTINGS = """
[Database Settings]
Database Type=QSQLITE
Database Name={home}/
Database Name Face={home}/
Database Name Similarity={home}/
Database Name Thumbnails={home}/

[Album Settings]
Icon Show Name=true

[General Settings]
Version=7.9.0
Scan At Start=true
Show Splash=false

[Metadata Settings]
Use XMP Sidecar For Reading=true
Rescan File If Modified=true
Save Tags=true
Save Rating=true
Save EXIF Comments=true
Metadata Writing Mode={mode}
"""
PHOTO, SIDECAR, BOTH = 0, 1, 2  # Where it writes.
_TAG_PATHS = """
with recursive paths(id, path) as (
  select id, name from Tags where pid = 0
  union select Tags.id, path || '|' || name from Tags join paths on pid = paths.id
) select path from ImageTags join paths on tagid = id where imageid = ? and path not like '_Digik%'
"""
_QUERIES = {
    "facts": "select rating, creationDate, orientation from ImageInformation where imageid = ?",
    "texts": "select type, comment from ImageComments where imageid = ?",
    "rights": "select property, value from ImageCopyright where imageid = ? and value > ''",
    "place": "select latitudeNumber from ImagePositions where imageid = ?",
}
_ALBUM = 100, 120  # Its place on the screen.
# Steps for the selected photos. They click on Apply, and on Reread Metadata.
ADD_TAG = ["t", ("type", "Ann"), "Return", ("mousemove", 790, 428, "click", 1)]
REREAD = ["alt+i", ("mousemove", 300, 314, "click", 1)]
_SETTLING = 3  # Seconds. It gives no sign that a scan or a write has ended.


class Digikam:
    def __init__(self, home, folder, writes=BOTH):
        self.home = home
        (home / ".config").mkdir(parents=True)
        settings = _SETTINGS.format(home=home, mode=writes)
        (home / ".config" / "digikamrc").write_text(settings, "utf-8")
        (home / "digikam4.db").touch()
        with self._running():  # This makes the tables, and then asks for a collection.
            self._window("Configure")
        self._rows(
            "insert into AlbumRoots (label, status, type, identifier, specificPath) "
            "values ('photos', 0, 1, ?, '/')",
            f"volumeid:?path={folder}",
        )

    def run(self, *steps):
        """Start digiKam, let it scan, select all photos, take these steps, and quit.

        A step is a key, or a tuple of arguments for xdotool.
        """
        with self._running():
            self._window("Download required")  # The pointer is over it, and so has the focus.
            album = "mousemove", *_ALBUM, "click", 1
            for step in ["Escape", *([album, "ctrl+a", *steps] if steps else [])]:
                self._xdotool(*(("key", step) if isinstance(step, str) else step))
            time.sleep(_SETTLING)

    def shows(self):
        """By file name: the rating, date, texts, copyright, place and tags in its database."""
        return {
            name: {key: set(self._rows(query, number)) for key, query in _QUERIES.items()}
            | {"tags": {path for (path,) in self._rows(_TAG_PATHS, number)}}
            for number, name in self._rows("select id, name from Images where status = 1")
        }

    def _rows(self, query, *values):
        with closing(sqlite3.connect(self.home / "digikam4.db", timeout=60)) as library, library:
            return library.execute(query, values).fetchall()

    @contextmanager
    def _running(self):
        command = ["Xvfb", "-displayfd", "1", "-screen", "0", "1280x800x24"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as screen:
            self.environment = os.environ | {
                "HOME": str(self.home),
                "DISPLAY": f":{screen.stdout.readline().strip()}",
                "QTWEBENGINE_DISABLE_SANDBOX": "1",
            }
            for name in "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME":
                self.environment.pop(name, None)
            program = subprocess.Popen(["digikam"], env=self.environment, stderr=subprocess.DEVNULL)
            try:
                yield
            finally:
                program.terminate()
                program.wait()
                screen.terminate()

    def _window(self, title):
        return self._xdotool("search", "--sync", "--onlyvisible", "--name", title).split()[0]

    def _xdotool(self, *words):
        command = ["xdotool", *map(str, words)]
        found = subprocess.check_output(command, env=self.environment, text=True, timeout=60)
        time.sleep(1.5)
        return found
