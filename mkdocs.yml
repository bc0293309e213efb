# Read by Zensical. Build the site with: make docs
site_name: rna
site_description: Agents whose answers and actions can be defended afterwards
use_directory_urls: false  # so that the site also opens from a folder
theme:
  font: false
  features: [content.code.copy, navigation.footer, navigation.tabs]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
nav:
  - Start:
      - index.md
      - tutorial.md
      - glossary.md
      - changelog.md
  - Guides:
      - Answer from documents: [knowledge.md, agent.md, local-models.md, retrieval.md, reading.md]
      - Build an agent: [chat.md, models.md, memory.md, seams.md, testing.md]
      - Give it tools: [tools.md, builtin-tools.md, mcp.md]
      - Control what it does: [permissions.md, approvals.md, notifications.md, budgets.md]
      - Check what it says: [evaluator.md, replies.md, calibration.md]
      - Review an incident: [episodes.md, replay.md, console.md, diagnosis.md]
      - Adopt it gradually: [langchain.md, langgraph.md, migration.md]
      - Try a change: [evaluation.md, backtests.md, feedback.md]
      - Run it in production:
          [http.md, protocols.md, deployment.md, recovery.md, privacy.md, telemetry.md]
  - Reference:
      - reference/python.md
      - reference/python-components.md
      - reference/python-integrations.md
      - reference/python-types.md
      - reference/cli.md
      - reference/tool-calls.md
      - reference/conversations.md
      - reference/rollouts.md
      - reference/metrics.md
      - limits.md
  - Measurements: [quality.md, performance.md]
  - Internals: [architecture.md, formats.md, development.md]
