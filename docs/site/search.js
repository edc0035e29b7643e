// The search takes a leading hyphen for "without this word", so --min-count would find nothing.
document.querySelector("[data-md-component=search-query]").addEventListener("input", ({ target }) => {
  const plain = target.value.replace(/(^|\s)--(?=\w)/g, "$1");
  if (plain !== target.value) target.value = plain;
});
