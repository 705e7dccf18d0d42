"""The word to operators when a server refuses an edit of `mdm.yaml`, and when it has taken one again."""

from contextlib import suppress

from mdm.interfaces.notifications import Notice, is_delivered
from mdm.model.errors import ConfigError
from mdm.model.file_locks import try_lock
from mdm.services.hub import CONFIG_NAME, Hub, read_operations
from mdm.services.hub_key import digest
from mdm.services.refused_settings import HEADLINE, refused_mistake


def announce_refusal(hub: Hub) -> None:
    """Each change is told once, however many processes run. One that no channel took is told again the next time."""
    mistake = refused_mistake(hub.folder)
    news = digest(mistake) if mistake else ""
    with (hub.work / "settings-told.lock").open("a+") as told:
        told.seek(0)
        if not try_lock(told) or told.read() == news:
            return
        settings = hub.config.operations.notify
        with suppress(ConfigError):  # The refused edit may be the one that names whom to notify.
            edited = read_operations(hub.folder / CONFIG_NAME).notify
            settings = edited if edited.webhook or edited.email else settings
        state, message = ("Refused", f"{HEADLINE} {mistake}") if mistake else ("In force", "It is in force again.")
        notice = Notice(hub=hub.folder.name, flow="settings", run=CONFIG_NAME, state=state, message=message)
        if is_delivered(settings, notice):
            told.truncate(0)
            told.write(news)
