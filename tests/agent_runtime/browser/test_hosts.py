import pytest

from handraise.agent_runtime.browser.hosts import Hosts
from handraise.browser import Guard, NotAllowed
from tests.agent_runtime.browser.site import person, picture, yes


@pytest.mark.parametrize(
    ("url", "allowed"),
    [
        ("https://shop.test/a", True),
        ("https://shop.test.:8443/a", True),
        ("https://eu.pay.test/", True),
        ("http://xn--fiq228c.test/", True),
        ("http://local.test:8000/", True),
        ("http://local.test:8001/", False),
        ("https://a.shop.test/", False),
        ("https://repay.test/", False),
        ("https://shop.test@other.test/", False),
        ("https://shop.test.other.test/", False),
        ("file:///tmp/a.html", False),
    ],
)
def test_hosts_match_as_they_are_written(url, allowed):
    assert Hosts([" https://Shop.test/", "*.pay.test", "中文.test", "local.test:8000"]).allows(url) == allowed


@pytest.mark.parametrize("alone", [True, False])
def test_the_allow_list_holds_through_redirects_frames_and_pop_ups(
    bot, site, browser, page, show, client, alone
):
    away = site.url("/away", "other.test")
    detour = f"/redirect?to=/redirect?to={away}"
    nested = site.add("/nested", f"<iframe src='{detour}'></iframe>", "eu.pay.test")
    neighbour = None if alone else browser.new_page()
    guard = Guard(page, client, allow=["shop.test", "*.pay.test"])
    show(
        f"<a id=direct href='{away}'>Away</a>"
        f"<button id=popup onclick=\"window.open('{detour}')\">Open</button>"
        f"<form method=post action='{detour}'><button id=post>Post</button></form>"
        f"<iframe src='{away}'></iframe><iframe src='{nested}'></iframe>"
    )
    for call in (
        lambda: guard.click("free", "Go?", "#direct"),
        lambda: guard.goto("free", "Go?", away),
        lambda: guard.goto("free", "Go?", detour),
    ):
        with pytest.raises(NotAllowed, match=r"'other.test:\d+' is not on the allow-list"):
            call()
    assert guard.click("free", "Post?", "#post").detail.endswith("the allow-list kept out other.test")
    assert guard.click("free", "Open?", "#popup", expect=lambda: len(guard.blocked) == 5)
    assert guard.blocked == [away] * 5 and page.url == site.url()
    assert ("eu.pay.test", "/nested") in site.visits and ("other.test", "/away") not in site.visits

    if neighbour:
        neighbour.goto(site.add("/free", f"<iframe src='{away}'></iframe>"))
        neighbour.goto(away)
        neighbour.close()
        assert site.visits.count(("other.test", "/away")) == 2
    guard.close()
    page.goto(away)


def test_a_frame_that_was_there_before_the_guard_is_covered_and_out_of_reach(bot, site, page, show, client):
    other = site.add("/other", "<button>Their offer</button>", "other.test")
    show(f"<form><button id=ok>OK</button><iframe src='{other}' style='border: 0'></iframe></form>")
    guard = Guard(page, client, allow=["shop.test"])
    with pytest.raises(NotAllowed):
        guard.click("free", "Take it?", page.frame_locator("iframe").get_by_role("button"))
    with person(bot, site, yes()) as asked:
        assert guard.click("ok", "OK?", "#ok")
    x, y, width, height = guard.element("iframe").box
    assert len(picture(bot, asked[0]).crop((x, y, x + width, y + height)).getcolors()) == 1
    assert "Their offer" not in str(asked)
