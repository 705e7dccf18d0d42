"""Tells operators of a failed run or an alert, by webhook and by e-mail."""

import logging
import smtplib
import ssl
from email.message import EmailMessage
from email.utils import formatdate, make_msgid

import httpx
from pydantic import BaseModel

from mdm.model.operations import Email, Notify

_SECONDS = 20

_log = logging.getLogger(__name__)


class Notice(BaseModel):
    hub: str
    flow: str
    run: str
    state: str
    message: str
    """Free of row values."""
    url: str | None = None

    @property
    def headline(self) -> str:
        return " ".join(f"{self.flow} {self.state.lower()} in {self.hub}".split())

    @property
    def text(self) -> str:
        return "\n".join(filter(None, [f"{self.headline}: {self.run}", self.message, self.url]))


def notify(settings: Notify, notice: Notice) -> list[str]:
    """Tries each channel, and says what went wrong with any. A webhook's address is a secret, and is not named."""
    problems = []
    if settings.webhook:
        try:
            with httpx.Client(timeout=_SECONDS, verify=ssl.create_default_context()) as client:
                address, text = settings.webhook.get_secret_value(), {"text": notice.text}
                answer = client.post(address, json=notice.model_dump() | text)
                if answer.status_code == httpx.codes.BAD_REQUEST:  # Google Chat refuses members that it does not know.
                    answer = client.post(address, json=text)
                if not answer.is_success:
                    problems.append(f"The webhook of operations.notify answered {answer.status_code}.")
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            problems.append(f"The webhook of operations.notify could not be reached ({type(error).__name__}).")
    if settings.email:
        try:
            send_mail(settings.email, notice.headline, notice.text)
        except (OSError, ValueError) as error:
            problems.append(f"No e-mail could be sent through {settings.email.server} ({type(error).__name__}).")
    return problems


def is_delivered(settings: Notify, notice: Notice) -> bool:
    """Sends it, and logs any problem. False if every channel failed."""
    problems = notify(settings, notice)
    for problem in problems:
        _log.warning("%s", problem)
    return not problems or len(problems) < bool(settings.webhook) + bool(settings.email)


def send_mail(email: Email, subject: str, text: str) -> list[str]:
    """Gives the addresses that the server refused, if it took any other."""
    message = EmailMessage()
    message["From"], message["To"], message["Subject"] = email.sender, ", ".join(email.to), f"mdm: {subject}"
    message["Date"], message["Message-ID"] = formatdate(), make_msgid(domain=email.server)
    message.set_content(text)
    trust = ssl.create_default_context()
    with (
        smtplib.SMTP_SSL(email.server, email.port or 465, timeout=_SECONDS, context=trust)
        if email.security == "tls"
        else smtplib.SMTP(email.server, email.port or 587, timeout=_SECONDS)
    ) as server:
        if email.security == "starttls":
            server.starttls(context=trust)
        if email.user:
            server.login(email.user, email.password.get_secret_value())
        return list(server.send_message(message))
