"""What ./dev runs to check the sources and the wheel."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
