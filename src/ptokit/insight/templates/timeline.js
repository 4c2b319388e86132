// Draws the timeline that stands just before this script. Names reach only the canvas and textContent.
(async (root) => {
  const GUTTER = 76, RULER = 24, HEADING = 22, ROW = 28, BAR = 16, MAX_ARROWS = 300, MIN_CYCLES = 16;
  const [canvas, spacer] = root.querySelector(".tracks").children;
  const scroller = canvas.parentElement, tip = root.querySelector(".tip"), pen = canvas.getContext("2d");

  const bytes = Uint8Array.from(atob(root.dataset.packed), (c) => c.charCodeAt(0));
  const inflated = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  const { labels, tracks, arrows } = await new Response(inflated).json();
  const sumUp = (numbers, period) => {
    for (let i = period; i < numbers.length; i++) numbers[i] += numbers[i - period];
  };
  sumUp(arrows, 4);
  let height = RULER;
  tracks.forEach((track, i) => {
    sumUp(track.slices, 3);
    track.first = track.core !== tracks[i - 1]?.core;
    track.y = height + HEADING * track.first;
    height = track.y + ROW;
  });
  height += 6;

  const total = Math.max(Number(root.dataset.cycles), MIN_CYCLES);
  let from = 0, span = total, width = 0;
  const xOf = (cycle) => GUTTER + ((cycle - from) / span) * width;
  const cycleAt = (x) => from + ((x - GUTTER) / width) * span;
  const colour = (name) => getComputedStyle(root).getPropertyValue(`--${name}`);
  const number = (n) => n.toLocaleString("en");

  function firstEndingAfter(slices, cycle) {
    let low = 0, high = slices.length / 3;
    while (low < high) {
      const middle = (low + high) >> 1;
      if (slices[3 * middle + 2] > cycle) high = middle;
      else low = middle + 1;
    }
    return 3 * low;
  }

  // Slices narrower than a pixel add up to how much of it is busy, which is drawn as that pixel's shade.
  function drawTrack({ slices, pipe }, y) {
    const tone = colour(pipe), shares = [new Float32Array(width + 1), new Float32Array(width + 1)];
    const bar = (x, w, waits, share) => {
      const thickness = waits ? 4 : BAR;
      pen.globalAlpha = share * (waits ? 0.35 : 1);
      pen.fillStyle = tone;
      pen.fillRect(x, y + (ROW - thickness) / 2, w, thickness);
      pen.globalAlpha = 1;
    };
    for (let i = firstEndingAfter(slices, from); i < slices.length && slices[i + 1] < from + span; i += 3) {
      const [name, , waits] = labels[slices[i]];
      const left = Math.max(xOf(slices[i + 1]), GUTTER), right = Math.min(xOf(slices[i + 2]), GUTTER + width);
      if (right - left < 3) {
        for (let x = Math.floor(left); x < right; x++) shares[+waits][x - GUTTER] += Math.min(right, x + 1) - Math.max(left, x);
        continue;
      }
      bar(left, right - left - 0.75, waits, 1);
      if (!waits && right - left > 24 && pen.measureText(name).width < right - left - 7) {
        pen.fillStyle = "#fff";
        pen.fillText(name, left + 4, y + ROW / 2);
      }
    }
    for (const waits of [1, 0]) {
      shares[waits].forEach((share, x) => share && bar(GUTTER + x, 1, waits, Math.min(1, 0.12 + share)));
    }
  }

  function drawArrows(top) {
    const seen = [];
    for (let i = 0; i < arrows.length && seen.length <= MAX_ARROWS; i += 4) {
      const [y0, y1] = [i, i + 2].map((end) => tracks[arrows[end]].y + ROW / 2 - top);
      const inView = Math.max(y0, y1) > 0 && Math.min(y0, y1) < canvas.clientHeight;
      if (inView && arrows[i + 1] >= from && arrows[i + 3] <= from + span) {
        seen.push([xOf(arrows[i + 1] + 1), y0, xOf(arrows[i + 3]), y1]);
      }
    }
    if (seen.length > MAX_ARROWS) return;
    pen.strokeStyle = pen.fillStyle = colour("ink");
    pen.globalAlpha = seen.length > MAX_ARROWS / 3 ? 0.25 : 0.55;
    for (const [x0, y0, x1, y1] of seen) {
      const down = Math.sign(y1 - y0), edge = (down * BAR) / 2, tail = y0 + edge, head = y1 - edge;
      pen.stroke(new Path2D(`M${x0} ${tail}C${x0} ${head} ${x1} ${tail} ${x1} ${head}`));
      pen.fill(new Path2D(`M${x1} ${head + down}l-2.5 ${-5 * down}h5z`));
    }
    pen.globalAlpha = 1;
  }

  function eachTick(action) {
    const least = Math.max(1, (span * 100) / width), power = 10 ** Math.floor(Math.log10(least));
    const step = power * [1, 2, 5, 10].find((factor) => factor * power >= least);
    for (let cycle = Math.ceil(from / step) * step; cycle <= from + span; cycle += step) action(cycle, Math.round(xOf(cycle)));
  }

  function draw() {
    const visible = Math.min(height, 558), top = scroller.scrollTop, full = canvas.clientWidth;
    width = Math.max(1, full - GUTTER - 8);
    canvas.style.height = `${visible}px`;
    spacer.style.height = `${height - visible}px`;
    [canvas.width, canvas.height] = [full * devicePixelRatio, visible * devicePixelRatio];
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = "11px system-ui, sans-serif";
    pen.textBaseline = "middle";
    pen.fillStyle = colour("rule");
    eachTick((_, x) => pen.fillRect(x, 0, 1, visible));
    for (const track of tracks) {
      const y = track.y - top;
      if (y + ROW < 0 || y - HEADING > visible) continue;
      if (track.first) {
        pen.fillStyle = colour("well");
        pen.fillRect(0, y - HEADING + 2, full, HEADING - 3);
        pen.fillStyle = colour("ink");
        pen.fillText(track.core, 8, y - HEADING / 2 + 1);
      }
      pen.fillStyle = colour("quiet");
      pen.fillText(track.pipe, 20, y + ROW / 2);
      drawTrack(track, y);
    }
    drawArrows(top);
    pen.fillStyle = colour("card");
    pen.fillRect(0, 0, full, RULER);
    pen.fillStyle = colour("quiet");
    pen.fillText("cycle", 8, RULER / 2);
    eachTick((cycle, x) => {
      pen.fillRect(x, RULER - 6, 1, 6);
      if (x + pen.measureText(number(cycle)).width < full - 4) pen.fillText(number(cycle), x + 3, RULER / 2);
    });
  }

  function show(start, length) {
    span = length;
    from = Math.min(Math.max(start, 0), total - span);
    tip.hidden = true;
    draw();
  }

  function zoom(factor, x = GUTTER + width / 2) {
    const length = Math.min(Math.max(span * factor, MIN_CYCLES), total);
    show(cycleAt(x) - ((x - GUTTER) / width) * length, length);
  }

  function explain(event) {
    const y = event.offsetY + scroller.scrollTop, cycle = cycleAt(event.offsetX);
    const track = tracks.find((t) => t.y <= y && y < t.y + ROW), i = track && firstEndingAfter(track.slices, cycle);
    tip.hidden = !(track && event.offsetX >= GUTTER && event.offsetY > RULER && track.slices[i + 1] <= cycle);
    if (tip.hidden) return;
    const [label, start, end] = track.slices.slice(i, i + 3), [name, line, waits] = labels[label];
    tip.textContent = `${waits ? "waits in " : ""}${name}\n${line}\n${number(end - start)} cycles from ${number(start)}`;
    tip.style.left = `${Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20)}px`;
    tip.style.top = `${event.clientY + 14}px`;
  }

  canvas.onpointermove = (event) => (event.buttons ? show(from - (event.movementX / width) * span, span) : explain(event));
  canvas.onpointerleave = () => (tip.hidden = true);
  canvas.ondblclick = (event) => zoom(0.25, event.offsetX);
  canvas.onwheel = (event) => {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    zoom(Math.exp(event.deltaY / 200), event.offsetX);
  };
  for (const button of root.querySelectorAll("button")) button.onclick = () => zoom(Number(button.dataset.zoom));
  scroller.onscroll = matchMedia("(prefers-color-scheme: dark)").onchange = draw;
  addEventListener("resize", draw);
  draw();
  root.dataset.drawn = tracks.length;
})(document.currentScript.previousElementSibling);
