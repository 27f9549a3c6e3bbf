// The button of copyable.html copies the text above it.
document.addEventListener("click", async ({ target }) => {
  if (!target.dataset.copied) return;
  const source = target.previousElementSibling;
  getSelection().selectAllChildren(source);
  if (navigator.clipboard) {
    await navigator.clipboard.writeText(source.textContent);
  } else if (!document.execCommand("copy")) {
    return; // Without HTTPS there is no clipboard object. If the older way fails too, the text stays selected.
  }
  target.textContent = target.dataset.copied;
});
