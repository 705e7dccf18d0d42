import gzip
import json
import ssl
import threading
from base64 import b64encode
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import pytest
import yaml

from mdm.connectors import downloads
from mdm.connectors.locations import open_location
from mdm.model.errors import ConfigError, InputError, PassingError
from mdm.model.locations import Location

ATOM = "http://www.w3.org/2005/Atom"
ROWS = [{"id": str(number), "name": f"n{number}"} for number in range(5)]


@pytest.fixture
def serve(monkeypatch):
    """`serve(answer)` gives a URL. `answer(query, headers)` gives a body, or a status, headers and a body."""
    monkeypatch.setattr(downloads, "FIRST_WAIT", 0)

    def start(answer, certificate=None):
        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                reply = answer(dict(parse_qsl(urlsplit(self.path).query)), self.headers)
                status, headers, body = reply if isinstance(reply, tuple) else (200, {}, reply)
                body = body if isinstance(body, bytes) else json.dumps(body).encode()
                self.send_response(status)
                for name, value in ({"Content-Length": len(body)} | headers).items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *_):
                pass

        server = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        if certificate:
            (context := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(certificate)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        stack.callback(server.shutdown)
        return f"http{'s' * bool(certificate)}://127.0.0.1:{server.server_port}/people"

    with ExitStack() as stack:
        yield start


def read(url, **connection):
    return open_location(Location(path=url, connection=connection), Path()).collect().rows["id", "name"].to_dicts()


def paged(wrap, start=lambda query: int(query.get("at", 0))):
    def answer(query, _):
        at = start(query)
        return wrap(ROWS[at : at + 2], at + 2 if at + 2 < len(ROWS) else None)

    return answer


def feed(frame, entry, relation="next"):
    """The link comes last, as OData has it."""

    def wrap(rows, at):
        entries = "".join(f"<{entry}><id>{row['id']}</id><name>{row['name']}</name></{entry}>" for row in rows)
        link = f'<link xmlns="{ATOM}" rel="{relation}" href="people?at={at}"/>' if at else ""
        return frame.format(entries + link).encode()

    return paged(wrap)


PAGING = {
    "atom": (feed(f'<feed xmlns="{ATOM}"><title>People</title>{{}}</feed>', "entry"), {}),
    "rss": (feed("<rss><channel><title>People</title>{}</channel></rss>", "item"), {}),
    "archive": (feed(f'<feed xmlns="{ATOM}">{{}}</feed>', "entry", "prev-archive"), {"next": "prev-archive"}),
    "header": (paged(lambda rows, at: (200, {"Link": f'<?at={at}>; rel="next"'} if at else {}, rows)), {}),
    "member": (paged(lambda rows, at: {"value": rows, "@odata.nextLink": at and f"/people?at={at}"}), {}),
    "relation": (
        paged(lambda rows, at: {"link": [{"relation": "next", "url": at and f"?at={at}"}], "entry": rows}),
        {},
    ),
    "cursor": (
        paged(lambda rows, at: {"people": rows, "meta": {"after": at}}),
        {"by": "cursor", "next": "meta.after", "parameter": "at"},
    ),
    "offset": (paged(lambda rows, _: {"people": rows}), {"by": "offset", "parameter": "at"}),
    "page": (paged(lambda rows, _: rows, lambda query: 2 * int(query["page"]) - 2), {"by": "page"}),
}


@pytest.mark.parametrize("name", PAGING)
def test_every_page_is_read(serve, name):
    answer, paging = PAGING[name]
    assert read(serve(answer), paging=paging) == ROWS


SIGNS = [{"has_more": True}, {"nextPageToken": "x"}, {"meta": {"total": 9}}, {"cursor": "c2"}, {"offset": "itr/rec"}]
SIGNS += [{"total_pages": 2}, {"meta": {"last_page": 3}}, {"isLast": False}, {"pageInfo": {"endCursor": "c"}}]


@pytest.mark.parametrize("sign", SIGNS, ids=str)
def test_a_first_page_is_not_taken_for_the_whole(serve, sign):
    url = serve(lambda *_: {"data": ROWS, **sign})
    with pytest.raises(ConfigError, match="seems to have more pages"):
        read(url)
    assert read(url, paging={"by": "none"}) == ROWS
    with pytest.raises(ConfigError, match="same page twice"):
        read(url, paging={"by": "page"})


def test_a_whole_reply_may_speak_of_pages_and_a_header_may_show_that_it_is_not_whole(serve):
    whole = {"data": ROWS, "offset": 0, "total_pages": 1, "total": 5, "cursor": None, "last": True}
    assert read(serve(lambda *_: (200, {"X-Nextjs-Cache": "HIT"}, whole))) == ROWS
    for header in ("X-Total-Count", "X-WP-TotalPages"):
        with pytest.raises(ConfigError, match=header.lower()):
            read(serve(lambda *_, header=header: (200, {header: 9}, ROWS)))


def test_a_404_ends_the_pages_unless_more_were_promised(serve):
    def pages(stated):
        found = {"1": ROWS[:3], "2": ROWS[3:]}
        return serve(lambda q, _: {"data": found[q["page"]], **stated} if q["page"] in found else (404, {}, b""))

    assert read(pages({}), paging={"by": "page"}) == read(pages({"total_pages": 2}), paging={"by": "page"}) == ROWS
    with pytest.raises(InputError, match="404"):
        read(pages({"total_pages": 3}), paging={"by": "page"})


@pytest.mark.parametrize(
    "text", ["id,name\n1,Łuka\n", '{"data": [{"id": 1, "name": "Łuka"}]}', '<a><p id="1" name="Łuka"/></a>']
)
@pytest.mark.parametrize(("real", "stated"), [("cp1250", "windows-1250"), ("utf-8", "ISO-8859-1")])
def test_the_replys_charset_counts_unless_the_text_is_utf_8(serve, text, real, stated):
    reply = 200, {"Content-Type": f"text/plain; charset={stated}"}, text.encode(real)
    assert read(serve(lambda *_: reply)) == [{"id": "1", "name": "Łuka"}]


@pytest.mark.parametrize(
    ("beside", "parameter"),
    [
        (lambda at: {"cursor": at and f"c{at}"}, "cursor"),
        (lambda at: {"offset": f"c{at}"} if at else {}, "offset"),
        (lambda at: {"has_more": bool(at), "meta": {"nextPageToken": at and f"c{at}"}}, "pageToken"),
        (lambda at: {"total": 5, "skip": 0}, "skip"),
        (lambda at: {"total_pages": 3}, "page"),
    ],
)
def test_the_paging_that_a_refusal_advises_reads_every_page(serve, beside, parameter):
    def answer(query, _):
        at = 2 * int(query.get("page", 1)) - 2 if parameter == "page" else int(query.get(parameter, "0").lstrip("c"))
        return {"data": ROWS[at : at + 2], **beside(at + 2 if at < 3 else None)}

    with pytest.raises(ConfigError) as refusal:
        read(url := serve(answer))
    assert read(url, **yaml.safe_load(str(refusal.value).split("`")[1])) == ROWS


def test_a_feed_that_has_archives_is_not_taken_for_the_whole(serve):
    with pytest.raises(ConfigError, match="going by 'prev-archive'"):
        read(serve(PAGING["archive"][0]))


def test_a_later_page_that_has_more_but_leads_nowhere_is_not_the_last(serve):
    url = serve(lambda query, _: {"data": ROWS, "has_more": True} | ({} if query else {"next": "?page=2"}))
    with pytest.raises(ConfigError, match="seems to have more pages"):
        read(url)


@pytest.mark.parametrize(
    ("connection", "expected"),
    [
        ({"token": "s3cret"}, "Bearer s3cret"),
        ({"user": "é", "password": "s3cret"}, "Basic " + b64encode("é:s3cret".encode()).decode()),
        ({"headers": {"X-Key": "s3cret"}}, "s3cret"),
        ({"parameters": {"key": "s3cret"}}, "s3cret"),
    ],
)
def test_credentials_reach_the_named_host_alone(serve, connection, expected):
    def given(query, headers):
        return headers["Authorization"] or headers["X-Key"] or query.get("key")

    other = serve(lambda *request: (400, {}, b"") if given(*request) else ROWS)
    url = serve(lambda *request: (302, {"Location": other}, b"") if given(*request) == expected else (401, {}, b""))
    assert read(url, **connection) == ROWS
    with pytest.raises(ConfigError, match="401") as caught:
        read(f"{url}?other=s3cret")
    assert "s3cret" not in str(caught.value)
    with pytest.raises(InputError, match="another host"):
        read(serve(lambda *_: {"data": ROWS, "next": other}), **connection)


def test_passing_faults_are_retried_and_others_are_not(serve):
    replies = [(503, {}, b""), (429, {"Retry-After": "0"}, b""), (200, {"Content-Length": 99}, b"id,name\n9,cut"), ROWS]
    waiting = list(replies)
    url = serve(lambda *_: waiting.pop(0))
    assert read(url) == ROWS
    waiting += replies
    with pytest.raises(PassingError, match=r"429.*try 2"):
        read(url, retries=1)
    waiting[:] = [(404, {}, b""), ROWS]
    with pytest.raises(InputError, match="404"):
        read(url)


def test_https_checks_the_certificate(serve, certificate):
    url = serve(lambda *_: (200, {"Content-Encoding": "gzip"}, gzip.compress(b"id;name\n0;n0\n")), certificate)
    assert read(url, ca_file=str(certificate)) == ROWS[:1]
    with pytest.raises(ConfigError, match="certificate is not trusted"):
        read(url)


def test_an_answer_that_unpacks_without_end_is_refused(serve):
    with pytest.raises(InputError, match="200 times its size"):
        read(serve(lambda *_: (200, {"Content-Encoding": "gzip"}, gzip.compress(b"0" * (40 << 20)))))


def test_another_host_is_asked_nothing_in_clear_unless_that_is_allowed(serve, monkeypatch):
    asked = []
    url = serve(lambda *_: asked.append(1) or ROWS)
    monkeypatch.setattr("mdm.connectors.tls.is_this_machine", lambda _: False)
    with pytest.raises(ConfigError, match="unencrypted: true"):
        read(url, token="opensesame")
    assert asked == []
    assert read(url, token="opensesame", unencrypted=True) == ROWS
