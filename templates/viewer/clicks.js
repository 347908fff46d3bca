// The second click of a double click may land on the next page, where the next item's button has moved up.
// So this runs before anything is drawn, and does not wait for viewer.js.
document.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest("form[method=post] button")) event.preventDefault();
});
