// Uses the page as a reader would, then replaces it with what was seen, as JSON.
{
  const one = (selector) => document.querySelector(selector);
  const all = (selector) => [...document.querySelectorAll(selector)];
  const table = () => [one(".explorer output").textContent, one(".explorer tbody td:nth-child(2)").textContent];
  const choose = (choices) => {
    for (const [name, value] of Object.entries(choices)) {
      const input = one(`.explorer .${name}`);
      input.value = value;
      input.dispatchEvent(new Event("input"));
    }
    return table();
  };
  const click = (node) => {
    node.click();
    return table();
  };

  const seen = { verdict: one(".verdict h2").textContent, "at first": table() };
  seen["with more"] = click(one(".more"));
  seen["sorted the other way"] = click(one("th[aria-sort] button"));
  seen.hurt = choose({ direction: "hurt" });
  seen["hurt in a stage of an application"] = choose({ application: 1, stage: 1 });
  seen["with equal statistics"] = choose({ application: "", stage: "", direction: "equal" });
  seen["by application"] = choose({ direction: "", grouping: "application" });

  const canvas = one("canvas");
  const pixels = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data;
  seen["the scatter plot is drawn"] = pixels.some((value) => value > 0);

  document.body.dispatchEvent(new KeyboardEvent("keydown", { key: "/", bubbles: true }));
  seen["the slash key goes to"] = document.activeElement.ariaLabel;
  seen.searched = choose({ grouping: "", search: "ONERROR" });
  one(".explorer tbody button").click();
  one(".renumbered").click();
  seen["diff of"] = one(".listing h3").textContent;
  seen.diff = all(".code tbody tr").map((row) => [...row.cells].map((cell) => cell.textContent));
  seen["marked as renumbered"] = all(".code mark").map((mark) => mark.textContent);

  seen["background in dark mode"] = getComputedStyle(document.body).backgroundColor;
  seen["images and requests"] = document.images.length + performance.getEntriesByType("resource").length;
  document.body.textContent = JSON.stringify(seen);
}
