// Copy buttons for code blocks.

/** Make each code block under `root` focusable, and give it a Copy button. */
function addCopyButtons(root) {
  for (const block of root.querySelectorAll("pre:not([tabindex])")) {
    const wrapper = Object.assign(document.createElement("div"), { className: "code" });
    const button = Object.assign(document.createElement("button"), { type: "button", textContent: "Copy", ariaLive: "polite" });
    button.onclick = () => copyBlock(block, button);
    button.onblur = () => { button.textContent = "Copy"; };
    block.tabIndex = 0;
    block.replaceWith(wrapper);
    wrapper.append(button, block);
  }
}

function copyBlock(block, button) {
  // navigator.clipboard is undefined on plain HTTP, which is how many CI servers serve their artifacts.
  getSelection().selectAllChildren(block);
  button.textContent = document.execCommand("copy") ? "Copied" : "Selected";
}
