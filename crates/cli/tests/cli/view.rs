//! The page of `graver view`, in a real browser.

use crate::{Scratch, assert_contains};

const NAME: &str = "</script><img src=x onerror=alert(1)><!--";

/// Clicks on the input's product, and puts what that marks in the title.
const CLICK: &str = r#"<script>
[...document.querySelectorAll(".node")].find((line) => line.textContent.includes("mul")).click();
const marked = [...document.querySelectorAll("main section:not([hidden]) .followed:not(.removed)")];
document.title = marked.map((line) => line.textContent.match(/i?mul/)).join() + ` ${document.images.length} images`;
</script>"#;

#[test]
fn a_click_follows_a_value_and_names_stay_text() {
    let text = format!(
        "define i32 @\"{NAME}\"(i32 %x, ptr %p) {{
          %slot = alloca i32
          store i32 %x, ptr %slot
          %y = load i32, ptr %slot
          %product = mul i32 %y, %x
          store i32 %product, ptr %p
          ret i32 0
        }}"
    );
    let scratch = Scratch::new().with("a.ll", text).with("click.html", CLICK);
    scratch.run(&format!("graver view a.ll --function '{NAME}' -o page.html; cat click.html >>page.html"));
    // The page needs no network, so the browser gets none. Its sandbox doesn't start as root or in a container.
    let flags =
        "--headless --no-sandbox --disable-gpu --disable-background-networking --host-resolver-rules='MAP * ~NOTFOUND'";
    let page =
        scratch.run(&format!("HOME=$PWD chromium {flags} --user-data-dir=profile --dump-dom file://$PWD/page.html"));
    assert_contains(&page, "<title>mul,mul,imul 0 images</title>");
    assert_contains(&page, "<h1 id=\"name\">&lt;/script&gt;&lt;img");
    assert_contains(&page, "class=\"node removed\"");
    assert_contains(&scratch.fail(1, "graver view a.ll --function absent -o page.html"), "no function `absent`");
}
