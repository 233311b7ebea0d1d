from click.testing import CliRunner

from c2i.cli.commands import main

AWKWARD = '<script>$\\oops{$ "{x}"'


def c2i(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
