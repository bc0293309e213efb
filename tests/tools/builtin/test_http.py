import gzip
import json
import time

import pytest

from rna import Policy, Secret
from rna.errors import InputError
from rna.tools import http
from tests.support.agents import CLERK, assert_replays_both_ways, scripted, step
from tests.support.calls import call
from tests.support.servers import free_port
from tests.support.web import Site

JSON = {"content-type": "application/json"}
TOKEN = "token-for-the-orders-api"


@pytest.fixture
def site():
    with Site() as site:
        yield site


@pytest.fixture
def other():
    with Site() as site:
        yield site


@pytest.fixture
def token(monkeypatch):
    monkeypatch.setenv("ORDERS", TOKEN)
    return Secret("ORDERS")


def redirect(to, **headers):
    return 302, {"location": to, **headers}, ""


def get(store, site, page, **options):
    site.pages["/"] = page
    return call(store, http([site.url], **options), url=site.url + "/")


def post(store, site, page, **terms):
    site.pages["/"] = page
    tool = http([site.url], methods=["POST"], scopes={"pay"}, **terms)
    return call(store, tool, url=site.url + "/", json={"amount": 5})


def test_json_is_parsed_a_query_stays_text_and_a_replay_asks_nobody(store, site):
    site.pages["/orders"] = 200, JSON, '{"total": 12.5}'
    steps = [step("get", "http", url=f"{site.url}/orders?v=2", query={"name": "a&admin=1 #é"})]
    agent = scripted(store, steps, [http([site.url])])
    result = agent.run("What is the total?")
    assert json.loads(result.answer)["body"] == {"total": 12.5}
    assert_replays_both_ways(agent, result)
    assert [each.path for each in site.requests] == ["/orders?v=2&name=a%26admin%3D1+%23%C3%A9"]


@pytest.mark.parametrize(
    ("kind", "content", "body"),
    [
        ("text/html", "<script>x()</script><h1>Leave</h1><p>25 days.</p>", "Leave\n\n25 days."),
        ("text/plain; charset=cp1252", b"caf\xe9", "café"),
        ("text/html", b'<meta charset="iso-8859-1"><p>caf\xe9</p>', "café"),
        ("text/html", b"<p>Le caf\xe9 co\xfbte \x805</p>", "Le café coûte €5"),
        ("text/html", b'<meta charset="iso-8859-1"><p>\x805</p>', "€5"),
        ("text/html", '<meta charset="koi8-r"><p>да</p>'.encode("koi8-r"), "да"),
        ("text/html", "<p>café</p>".encode("utf-16"), "café"),
        ("application/json; charset=utf-8", b'\xef\xbb\xbf{"a": 1}', {"a": 1}),
        ("text/plain; charset=nonsense", "plain", "plain"),
        ("application/json", '{"cut": ', '{"cut": '),
        ("application/json", "[NaN]", "[NaN]"),
        ("image/png", b"\x89PNG", "[image/png, which is not text]"),
    ],
)
def test_a_body_is_made_readable(store, site, kind, content, body):
    outcome = get(store, site, (200, {"content-type": kind}, content))
    assert (outcome.result["body"], outcome.trusted) == (body, False)


@pytest.mark.parametrize(
    "url",
    [
        "{other}/",
        "{site}@{other_host}/",
        "http://user:word@{site_host}/",
        "https://{site_host}/",
        "//{site_host}/",
        "ftp://{site_host}/",
        "{site}/\r\nHost: x",
    ],
)
def test_a_url_outside_the_list_is_refused_before_any_request(store, site, other, url):
    hosts = {"site_host": site.url[7:], "other_host": other.url[7:]}
    refused = call(store, http([site.url]), url=url.format(site=site.url, other=other.url, **hosts))
    assert (refused.status, "url: " in refused.reason) == ("failed", True)
    assert site.requests == other.requests == []


def test_a_wildcard_admits_only_names_under_it():
    validate = http(["*.shop.test"]).validate  # it makes no request
    assert validate({"url": "https://EU.shop.test:443/a"})["url"].startswith("https://eu.shop.test")
    for host in ("shop.test", "myshop.test", "eu.shop.test.other.test", "eu.shop.test:8443"):
        with pytest.raises(ValueError, match="not among the allowed hosts"):
            validate({"url": f"https://{host}/"})


def test_each_redirect_is_checked(store, site, other):
    site.pages["/next"] = redirect(other.url)
    assert "a redirect was not followed" in get(store, site, redirect("/next")).reason
    assert (len(site.requests), other.requests) == (2, [])
    assert "more than 5 times" in get(store, site, redirect("/")).reason


def test_credentials_stay_with_their_host(store, site, other, token):
    site.pages["/"] = redirect("/same", **{"set-cookie": "session=1"})
    site.pages["/same"] = redirect(other.url)
    other.pages["/"] = redirect(f"{site.url}/back")
    site.pages["/back"] = 200, {}, "done"
    credentials = {site.url: {"X-Api-Key": token}, other.url: token}
    tool = http([site.url, other.url], credentials=credentials)
    assert call(store, tool, url=site.url).result["url"] == f"{site.url}/back"
    assert [each.headers["x-api-key"] for each in site.requests] == [TOKEN, TOKEN, None]
    assert not {"x-api-key", "authorization", "cookie"} & set(
        map(str.lower, other.requests[0].headers)
    )


@pytest.mark.parametrize("status", [200, 401])
def test_a_credential_that_is_echoed_is_in_no_prompt_or_record(store, site, token, status):
    site.pages["/"] = lambda request: (status, {}, f"you sent {request.headers['authorization']}")
    tool = http([site.url], credentials={site.url: token})
    result = scripted(store, [step("get", "http", url=site.url)], [tool]).run("Who am I?")
    assert "you sent Bearer [secret]" in (result.answer or result.reason)
    assert TOKEN not in store.export(result.episode_id)


def test_a_credential_with_a_line_break_is_neither_sent_nor_shown(store, site, monkeypatch):
    monkeypatch.setenv("ORDERS", "pasted-with-a-newline\n")
    outcome = get(store, site, (200, {}, ""), credentials={site.url: Secret("ORDERS")})
    assert "cannot be sent" in outcome.reason
    assert ("pasted" in outcome.reason, site.requests) == (False, [])


@pytest.mark.parametrize("packed", [False, True])
def test_a_long_body_is_cut_and_never_parsed(store, site, packed):
    content = b"1" * 5_000_000
    page = (
        (JSON | {"content-encoding": "gzip"}, gzip.compress(content)) if packed else (JSON, content)
    )
    result = get(store, site, (200, *page), max_bytes=100).result
    assert (result["body"], result["cut"]) == ("1" * 100, True)


def test_a_page_cut_inside_a_character_is_still_utf_8(store, site):
    page = (200, {"content-type": "text/html"}, "<p>café, café".encode())
    assert get(store, site, page, max_bytes=14).result["body"] == "café, caf\ufffd"


def test_a_body_that_trickles_is_stopped(store, site):
    def trickle(request):
        request.send_response(200)
        request.end_headers()
        for _ in range(600):
            request.wfile.write(b".")
            time.sleep(0.05)

    assert "no result within 0.3 s" in get(store, site, trickle, timeout=0.3).reason


def test_a_read_can_be_retried_and_a_refusal_is_quoted(store, site):
    replies = iter([(503, {"retry-after": "0"}, ""), (200, {}, "up")])
    assert get(store, site, lambda _: next(replies), retries=1).result["body"] == "up"
    assert "answered 403: not yours" in get(store, site, (403, {}, "not yours")).reason
    assert len(site.requests) == 3


def test_a_write_carries_one_key_over_its_attempts(store, site):
    replies = iter([(429, {"retry-after": "0"}, ""), (201, JSON, '{"id": 7}')])
    assert post(store, site, lambda _: next(replies), retries=1).result["body"] == {"id": 7}
    first, second = site.requests
    assert first.headers["idempotency-key"] == second.headers["idempotency-key"] is not None
    assert json.loads(second.body) == {"amount": 5}


@pytest.mark.parametrize(
    ("page", "status"),
    [
        (lambda _: None, "unknown"),
        ((502, {}, ""), "unknown"),
        ((400, {}, ""), "failed"),
        ((307, {"location": "/"}, ""), "failed"),
        ((303, {"location": "/"}, ""), "succeeded"),
    ],
)
def test_a_write_that_may_have_acted_is_sent_once(store, site, page, status):
    assert post(store, site, page, retries=3).status == status
    assert len(site.requests) == 1


def test_a_write_that_was_never_sent_just_fails(store):
    url = f"http://127.0.0.1:{free_port()}"
    outcome = call(store, http([url], methods=["POST"], scopes={"pay"}), url=url)
    assert (outcome.status, "cannot be reached" in outcome.reason) == ("failed", True)


def test_a_rule_sees_the_url_as_it_will_be_sent(store, site):
    def public(call):
        return "allow" if call.args["url"].startswith(f"{site.url}/public/") else "deny"

    steps = [step("get", "http", url=f"{site.url}/public/../private")]
    agent = scripted(store, steps, [http([site.url])], policy=Policy({"http": public}))
    assert "denied" in agent.run("What is there?", principal=CLERK).reason
    assert site.requests == []


@pytest.mark.parametrize(
    ("hosts", "options", "problem"),
    [
        ([], {}, "No host is allowed"),
        (None, {}, "hosts is a list"),
        (["shop.test", 80], {}, "hosts is a list"),
        (["shop.test"], {"methods": None}, "methods is a list"),
        (["*"], {}, "not a host alone"),
        (["shop.test/api"], {}, "not a host alone"),
        (["shop.test"], {"methods": ["POST"]}, "names no scope"),
        (["shop.test"], {"methods": ["FETCH"]}, "methods= takes"),
        (["shop.test"], {"credentials": {"shop.test": "a-key"}}, "Secret"),
        (["shop.test"], {"credentials": {"shpo.test": Secret("KEY")}}, "would not be sent"),
    ],
)
def test_a_mistake_in_its_settings_is_refused(hosts, options, problem):
    with pytest.raises(InputError, match=problem):
        http(hosts, **options)
