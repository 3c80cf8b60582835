// A textarea that grows, takes tabs and keeps the line ends of what is pasted.

const LINE_END = /\r\n?|\n/g;
const UNDO_STEPS = 200;

const endsOf = (text) => text.match(LINE_END) ?? [];

export class Box {
  // A textarea turns every line end into \n, so the true ones are kept here, in order.
  #ends = [];
  #before = "";
  #arriving = null;
  #history = new Map();
  #leaving = false;
  #area;

  constructor(area) {
    this.#area = area;
    this.text = area.value;
    area.addEventListener("paste", (event) => this.#expect(event.clipboardData));
    area.addEventListener("drop", (event) => this.#expect(event.dataTransfer));
    area.addEventListener("copy", (event) => this.#copied(event));
    area.addEventListener("cut", (event) => this.#copied(event));
    area.addEventListener("input", (event) => this.#edited(event));
    area.addEventListener("keydown", (event) => this.#pressed(event));
    area.addEventListener("blur", () => (this.#leaving = false));
    addEventListener("resize", () => this.#grow());
  }

  get text() {
    return this.#slice(0, Infinity);
  }

  set text(text) {
    this.#area.value = text;
    this.#settle(endsOf(text));
  }

  #slice(start, end) {
    let at = endsOf(this.#before.slice(0, start)).length;
    return this.#before.slice(start, end).replaceAll("\n", () => this.#ends[at++]);
  }

  #copied(event) {
    const selected = this.#slice(this.#area.selectionStart, this.#area.selectionEnd);
    if (!selected.includes("\r")) return;
    event.preventDefault();
    event.clipboardData.setData("text/plain", selected);
    if (event.type === "cut") document.execCommand("delete");
  }

  #expect(transfer) {
    this.#arriving = transfer.getData("text/plain");
  }

  #edited({ inputType = "", data }) {
    const undone = inputType.startsWith("history") && this.#history.get(this.#area.value);
    const typed = inputType === "insertLineBreak" ? "\n" : data;
    const inserted = inputType.startsWith("insertFrom") ? this.#arriving : typed;
    this.#settle(undone || this.#endsAfter(inserted ?? ""));
  }

  // An edit ends at the caret. What lies before and after it keeps its line ends.
  #endsAfter(inserted) {
    const [old, now, caret] = [this.#before, this.#area.value, this.#area.selectionEnd];
    const plain = inserted.replace(LINE_END, "\n");
    const isThere = now.endsWith(plain, caret);
    let [head, tail] = [0, 0];
    while (tail < now.length - caret && old.at(-1 - tail) === now.at(-1 - tail)) tail++;
    const most = Math.min(old.length - tail, isThere ? caret - plain.length : caret);
    while (head < most && old[head] === now[head]) head++;

    const middle = now.slice(head, now.length - tail);
    return [
      ...this.#ends.slice(0, endsOf(now.slice(0, head)).length),
      ...endsOf(middle === plain ? inserted : middle),
      ...this.#ends.slice(this.#ends.length - endsOf(now.slice(now.length - tail)).length),
    ];
  }

  #settle(ends) {
    [this.#before, this.#ends] = [this.#area.value, ends];
    this.#history.delete(this.#before);
    this.#history.set(this.#before, ends);
    if (this.#history.size > UNDO_STEPS) this.#history.delete(this.#history.keys().next().value);
    this.#grow();
  }

  #grow() {
    const area = this.#area;
    const scrolled = area.scrollTop;
    area.style.height = "auto";
    area.style.height = `${area.scrollHeight + area.offsetHeight - area.clientHeight}px`;
    area.scrollTop = scrolled;
  }

  #pressed(event) {
    const isChord = event.shiftKey || event.ctrlKey || event.altKey || event.metaKey;
    if (event.key === "Tab" && !isChord && !this.#leaving) {
      event.preventDefault();
      document.execCommand("insertText", false, "\t"); // Unlike setRangeText, it can be undone.
    }
    this.#leaving = event.key === "Escape";
  }
}
