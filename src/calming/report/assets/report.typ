// Lays out the blocks of content.json, on pages or as HTML. A JSON string is always shown as text.
#let data = json("content.json") + json(bytes(sys.inputs.at("only", default: "{}")))
#let colour(verdict) = rgb(data.colours.at(verdict, default: "#8C8C8C"))
#let either(paged, web) = context if target() == "html" { web() } else { paged() }
#let tag(name, class, body) = html.elem(name, attrs: (class: class), body)

#let see(name, ..words) = context {
  let body = words.pos().at(0, default: data.names.at(name, default: name))
  if query(label(name)).len() == 1 { link(label(name), body) } else { body }
}

#let badge(verdict, body) = either(
  () => box(
    fill: colour(verdict).lighten(82%), inset: (x: 3pt), outset: (y: 2pt), radius: 2pt,
    text(fill: colour(verdict).darken(40%), weight: "semibold", body),
  ),
  () => tag("span", "badge " + verdict, body),
)

#let framed(tone, body) = either(
  () => block(
    width: 100%, breakable: false, inset: (x: 8pt, y: 6pt), fill: colour(tone).lighten(93%),
    stroke: (left: 2pt + colour(tone)), { set par(justify: false); body },
  ),
  () => tag("div", "box " + tone, body),
)

#let small(body) = either(
  () => block(text(size: 8.5pt, fill: luma(70), body)),
  () => tag("div", "aside", body),
)

#let grid-of(header, rows) = {
  let cells = (table.header(..header), ..rows.flatten())
  either(
    () => {
      set text(size: 8pt, hyphenate: false)
      set par(justify: false, leading: 0.45em)
      show table.cell.where(y: 0): strong
      set table.cell(breakable: false)
      block(breakable: rows.len() > 10, table(
        columns: header.len(), align: left, inset: (x: 4pt, y: 3pt),
        stroke: (_, y) => (bottom: if y == 0 { 0.6pt } else { 0.3pt + luma(210) }), ..cells,
      ))
    },
    () => tag("div", "scroll", table(columns: header.len(), ..cells)),
  )
}

#let panels(items) = either(
  () => {
    let lines = ()
    for item in items {
      if lines != () and lines.last().map(i => i.inches).sum() + item.inches <= 8.5 {
        lines.last().push(item)
      } else { lines.push((item,)) }
    }
    for line in lines {
      let scale = calc.min(if line.len() == 1 and line.first().inches > 5 { 1 } else { 0.88 }, 6.7 / line.map(i => i.inches).sum())
      block(sticky: line == lines.last(), breakable: false, grid(
        columns: line.len(), align: top,
        ..line.map(i => image(i.path, alt: i.alt, width: i.inches * scale * 1in)),
      ))
    }
  },
  () => tag("div", "panels", for i in items {
    let size = (style: "width: " + str(calc.round(i.inches * 7.6, digits: 1)) + "rem")
    html.elem("div", attrs: size, image(i.path, alt: i.alt))
  }),
)

// A corrected claim has the colour of one that holds, edged with that of a refutation.
#let tile(it) = {
  let (fill, edge, ink) = if it.outcome == "corrected" {
    (colour("holds").lighten(85%), colour("refuted"), black)
  } else if it.outcome in ("holds", "refuted") {
    (colour(it.outcome).darken(10%), colour(it.outcome).darken(10%), white)
  } else { (colour(it.outcome).lighten(85%), colour(it.outcome), black) }
  let paint = "background:" + fill.to-hex() + ";border-color:" + edge.to-hex() + ";color:" + ink.to-hex()
  see(it.target, either(
    () => box(fill: fill, stroke: 0.6pt + edge, inset: (x: 1.9pt, y: 2.6pt), radius: 1.5pt, text(fill: ink, it.text)),
    () => html.elem("span", attrs: (class: "tile", style: paint), it.text),
  ))
}

#let tiles(it) = {
  let row(items) = items.map(tile).join(" ")
  either(
    () => {
      set text(font: "DejaVu Sans", size: 6.2pt)
      set par(justify: false)
      grid(
        columns: 2, align: horizon, row-gutter: 2.5pt, column-gutter: 6pt,
        ..it.lines.map(line => (line.name, row(line.tiles))).flatten(),
        grid.cell(colspan: 2, inset: (top: 4pt), row(it.key)),
      )
    },
    () => {
      tag("div", "tiles", for line in it.lines {
        tag("div", "name", line.name) + html.elem("div", row(line.tiles))
      })
      tag("div", "key", row(it.key))
    },
  )
}

#let draw(it) = {
  if type(it) == str { return [#it] }
  if type(it) == array { return [#it.map(draw).join()] }
  if it.kind == "markup" {
    let values = (see: see) + it.values.pairs().map(((k, v)) => (k, draw(v))).to-dict()
    eval(it.source, mode: "markup", scope: values)
  } else if it.kind == "link" { see(it.target, draw(it.body))
  } else if it.kind == "anchor" { [#strong(draw(it.body))#label(it.label)]
  } else if it.kind == "page" { either(() => pagebreak(weak: true), () => none)
  } else if it.kind == "file" { link(it.path, draw(it.body))
  } else if it.kind == "badge" { badge(it.verdict, draw(it.body))
  } else if it.kind == "code" { raw(it.text)
  } else if it.kind == "paragraph" { parbreak() + draw(it.body) + parbreak()
  } else if it.kind == "aside" { small(draw(it.body))
  } else if it.kind == "bullets" { list(..it.items.map(draw))
  } else if it.kind == "box" { framed(it.tone, draw(it.blocks))
  } else if it.kind == "tiles" { tiles(it)
  } else if it.kind == "lead-in" {
    either(() => block(sticky: true, breakable: false, draw(it.blocks)), () => draw(it.blocks))
  } else if it.kind == "title" { title(draw(it.body))
  } else if it.kind == "contents" {
    either(
      () => block(breakable: false, above: 2em, outline(depth: 2)),
      () => html.elem("div", attrs: (id: "contents"), outline(depth: 2)),
    )
  } else if it.kind == "heading" {
    // Typst gives no id of its own name to a label with a full stop, such as thm-2.4.
    if it.label != none and "." in it.label {
      either(() => none, () => html.div(id: it.label))
    }
    [#heading(level: it.level, draw(it.body))#if it.label != none { label(it.label) }]
  } else if it.kind == "table" {
    let body = grid-of(it.header.map(draw), it.rows.map(row => row.map(draw)))
    if it.caption == none { body } else { figure(body, kind: table, caption: draw(it.caption)) }
  } else if it.kind == "figure" {
    figure(panels(it.panels), kind: image, caption: draw(it.caption))
  } else { panic("unknown block " + it.kind) }
}

#let paged(body) = {
  set page(paper: "a4", margin: (x: 1.9cm, y: 2cm), numbering: "1")
  set text(size: 10pt, font: ("Libertinus Serif", "New Computer Modern Math", "DejaVu Sans"))
  set par(justify: true, leading: 0.55em, spacing: 0.85em)
  show link: set text(fill: colour("holds").darken(20%))
  show heading.where(level: 1): set block(above: 2em, below: 0.9em)
  show heading.where(level: 3): set text(size: 11pt)
  show figure.caption: it => block(width: 100%, breakable: false, align(left, text(size: 8.5pt, it)))
  show figure.where(kind: table): set figure.caption(position: top)
  show figure: set block(breakable: true)
  show figure.where(kind: table): it => block(sticky: true, it.caption) + align(left, it.body)
  body
}

#let web(body) = {
  // MathML export drops overlines, and Chromium misplaces combining accents and pads stretchy
  // brackets.
  let over(base, mark) = html.elem("mover", attrs: (accent: "true"), base + tag("mrow", "mark", mark))
  let marks = ("\u{302}": "ˆ", "\u{303}": "˜", "\u{304}": "¯", "\u{306}": "˘")
  show math.overline: it => over(it.body, "¯")
  show math.accent: it => if it.accent in marks { over(it.base, marks.at(it.accent)) } else { it }
  show math.equation.where(block: false): it => { show math.lr: it => it.body; it }

  let tones = data.colours.pairs().map(((name, value)) => "." + name + "{--tone:" + value + "}")
  html.elem("style", read("report.css") + tones.join())
  let places = (scoreboard: "Scoreboard", claims: "Claims", errata: "Errata")
  html.elem("header", {
    html.a(href: "#top", "Summary")
    for (name, words) in places { if query(label(name)) != () { see(name, words) } }
    html.a(href: "#contents", "Contents")
  })
  html.elem("main", attrs: (id: "top"), body)
}

#set document(title: "Calming, checked", date: none)
#if "excerpt" in sys.inputs {
  set page(width: auto, height: auto, margin: 6pt)
  draw(data.blocks.filter(it => it.kind == sys.inputs.excerpt))
} else {
  either(() => paged(draw(data.blocks)), () => web(draw(data.blocks)))
}
