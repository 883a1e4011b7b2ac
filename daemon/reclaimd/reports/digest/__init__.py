"""The weekly digest."""

from reclaimd.model import Caller
from reclaimd.planning.context import Context


def send_digest(context: Context) -> None:
    """Scan, save the digest, and notify."""
    # Imported here, so that a service that is only waiting for Monday holds no template engine.
    from reclaimd.reports.digest.publishing import digest_message, publish
    from reclaimd.reports.notifications import notify

    notify(context, digest_message(publish(context, Caller())))
