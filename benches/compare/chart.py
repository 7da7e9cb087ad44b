"""Draws the mix as bars, readable on a light page and on a dark one."""

WIDTH, LABEL_WIDTH, LONGEST_BAR, ROW_HEIGHT, GAP = 680, 90, 450, 14, 10
TITLE = "Requests a second on one core. Each group has its own scale."
STYLE = """<style>
  text { font: 11px sans-serif; fill: #1f2328 } .title { font-size: 13px; font-weight: bold }
  .page { fill: #ffffff } .moonfence { fill: #5560d8 }
  .nginx { fill: #7d8791 } .Bun { fill: #b9c0c8 }
  @media (prefers-color-scheme: dark) { text { fill: #e6edf3 } .page { fill: #0d1117 } }
</style>"""


def draw(rates: dict[str, dict[str, float]]) -> str:
    y = 24
    shapes = [f'<text class="title" x="12" y="{y}">{TITLE}</text>']
    for kind, by_server in rates.items():
        y += GAP
        shapes.append(f'<text class="title" x="12" y="{y + 2 * ROW_HEIGHT}">{kind}</text>')
        fastest = max(by_server.values())
        for server, rate in by_server.items():
            y += ROW_HEIGHT
            length = round(rate / fastest * LONGEST_BAR)
            bar = f'x="{LABEL_WIDTH}" y="{y - 10}" width="{length}" height="12"'
            shapes += [
                f'<rect class="{server}" {bar}/>',
                f'<text x="{LABEL_WIDTH + length + 6}" y="{y}">{server} {rate:,.0f}</text>',
            ]
    size = f'width="{WIDTH}" height="{y + ROW_HEIGHT}"'
    head = [
        f'<svg xmlns="http://www.w3.org/2000/svg" {size}>',
        STYLE,
        f'<rect class="page" {size}/>',
    ]
    return "\n".join([*head, *shapes, "</svg>\n"])
