// What is hard to read in the present view, as a list of complaints.
() => {
  for (const folded of document.querySelectorAll("details")) folded.open = true;
  const channels = (colour) => [...colour.match(/[\d.]+/g).map(Number), 1].slice(0, 4);
  const over = (top, under) => under.map((value, place) => (place < 3 ? top[place] * top[3] + value * (1 - top[3]) : 1));
  const ground = (element) =>
    element ? over(channels(getComputedStyle(element).backgroundColor), ground(element.parentElement)) : [255, 255, 255, 1];
  const linear = (value) => (value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4);
  const luminance = (colour) => [0.2126, 0.7152, 0.0722].reduce((sum, weight, place) => sum + weight * linear(colour[place] / 255), 0);

  const complaints = [];
  const ratios = new Map();
  const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  for (let node; (node = texts.nextNode()); ) {
    const element = node.parentElement;
    if (!node.data.trim() || !element.checkVisibility() || element.closest(".unseen, .skip, title")) continue;
    if (!ratios.has(element)) {
      const [style, behind] = [getComputedStyle(element), ground(element)];
      const ink = over(channels(element instanceof SVGElement ? style.fill : style.color), behind);
      const [dark, light] = [ink, behind].map(luminance).sort((a, b) => a - b);
      ratios.set(element, (light + 0.05) / (dark + 0.05));
      if (!(ratios.get(element) >= 4.5)) complaints.push(`contrast ${ratios.get(element)}: ${node.data}`);
    }
    for (const word of node.data.matchAll(/[a-z\d]{2,}/gi)) {
      const range = new Range();
      range.setStart(node, word.index);
      range.setEnd(node, word.index + word[0].length);
      if (new Set([...range.getClientRects()].map((box) => box.top)).size > 1) complaints.push(`broken word: ${word[0]}`);
    }
  }
  for (const box of [document.documentElement, ...document.querySelectorAll(".table")]) {
    if (box.scrollWidth > box.clientWidth) complaints.push(`scrolls sideways: ${box.textContent.slice(0, 40)}`);
  }
  return ratios.size > 5 ? complaints : ["there is hardly any text"];
}
