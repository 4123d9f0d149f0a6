from PIL import Image
from playwright.sync_api import expect

from slotpaint.evaluation.votes import Candidate, Tally, Votes


def test_a_person_votes_blind_by_mouse_and_keyboard(new_editor, tmp_path_factory, kit):
    [twin] = tmp_path_factory.getbasetemp().glob("server[0-9]*/data/models/twin")
    votes, editor = Votes(twin.parents[1]), new_editor()
    page = editor.page
    page.goto("/vote")
    expect(editor.error).to_contain_text("There is nothing to vote on; “slotpaint evaluate")

    red, blue, green = (kit.saved(Image.new("RGB", (8, 8), colour)) for colour in ("red", "blue", "green"))
    votes.prepare(Candidate("reddish", "1111", [red]), Candidate("bluish", "2222", [blue]), [green])
    editor.button("Try again").click()
    expect(page.get_by_alt_text("A real picture")).to_be_visible()
    editor.expect_accessible()
    assert "reddish" not in page.content()

    def red_side():
        expect(page.locator("#ballot")).to_have_attribute("aria-busy", "false")
        return "left" if editor.shown("#left img") == red else "right"

    editor.button(f"The {red_side()} picture").dblclick()
    expect(page.get_by_role("status")).to_contain_text("1 vote.")

    page.route("**/votes", lambda route: route.abort(), times=1)
    page.keyboard.press(f"Arrow{red_side().title()}")
    expect(editor.error).to_contain_text("Your vote was not counted")
    page.keyboard.press(f"Arrow{red_side().title()}")
    expect(page.get_by_role("status")).to_contain_text("2 votes.")

    page.reload()
    editor.button(f"The {'left' if red_side() == 'right' else 'right'} picture").click()
    expect(page.get_by_role("status")).to_contain_text("1 vote.")
    assert votes.tallies("reddish", "1111") == [Tally("bluish", votes=3, won=2, voters=1)]


def test_the_voters_link_votes_and_does_not_open_the_editor(serve, new_editor, tmp_path, kit):
    red = kit.saved(Image.new("RGB", (8, 8), "red"))
    Votes(tmp_path / "data").prepare(Candidate("one", "1111", [red]), Candidate("other", "2222", [red]), [red])
    with serve(tmp_path, SLOTPAINT_TOKEN="open-sesame") as server:
        link = server.get("/votes/link", headers={"Authorization": "Bearer open-sesame"}).json()["link"]
        editor = new_editor()
        editor.page.goto(str(server.base_url.join(link)))
        editor.button("The left picture").click()
        expect(editor.page.get_by_role("status")).to_contain_text("1 vote.")
        editor.page.goto(str(server.base_url))
        expect(editor.page.get_by_role("heading")).to_have_text("This Slotpaint needs its token")
