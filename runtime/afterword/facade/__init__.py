"""What the CLI, the viewer and the server need beyond `Memory`: a module for each job. It is not public API.

Every command imports this file, so it holds only the names that options and pages are built from. Import a part
where it is used. Results are named tuples, so that the viewer can find and screen each record in one.
"""

from afterword.store.records import FACT_KINDS, REACHES, SHORT_ID, TIERS, TYPES

__all__ = ["FACT_KINDS", "REACHES", "SHORT_ID", "TIERS", "TYPES"]
