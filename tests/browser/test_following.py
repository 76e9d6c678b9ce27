from playwright.sync_api import expect

from conversations import live
from tests.logs import assistant, call, result, user


def test_an_open_conversation_follows_new_turns(page):
    conversation = live.append(live.Save("c-1", [user("Where is my tent?"), call("find", {"item": "tent"})]))
    page.goto(conversation.get_absolute_url())
    live.append(live.Save("c-1", [result("Oslo depot"), assistant("It is in Oslo.")]))
    expect(page.locator("#turn-4")).to_contain_text("It is in Oslo.")
    live.append(live.Save("c-1", [user("Thank you")]))
    expect(page.locator("#outline")).to_contain_text("Thank you")
    expect(page.locator(".exchange")).to_have_count(1)
    expect(page.locator(".exchange")).to_contain_text("Oslo depot")
