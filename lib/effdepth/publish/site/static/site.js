// A tap shows a picture at its full size, and another fits it to the page again.
document.addEventListener("DOMContentLoaded", () => {
  for (const picture of document.querySelectorAll("article img")) {
    const frame = document.createElement("div");
    const button = frame.appendChild(document.createElement("button"));
    button.className = "picture";
    button.onclick = () => frame.classList.toggle("large");
    picture.replaceWith(frame);
    button.append(picture);
  }
});
