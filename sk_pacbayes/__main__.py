"""``python -m sk_pacbayes``, which is the command ``sk-pacbayes``."""

from sk_pacbayes._report.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
