import json
import sys
from pathlib import Path

from polyharness.agents.scripted.agent import ScriptedAgent

if len(sys.argv) != 2:
    sys.exit("usage: python -m polyharness.agents.scripted SCRIPT.json")
try:
    json.loads(Path(sys.argv[1]).read_bytes())
except (OSError, ValueError) as error:
    sys.exit(f"Cannot read the script: {error}")
ScriptedAgent(Path(sys.argv[1])).serve()
