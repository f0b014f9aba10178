// A chart as an SVG file for a paper: vector, black on white, with its legend.
import { render } from "preact";
import { shortened } from "../format";
import { labelOf, shareOf, ticksOf } from "./axis";
import { isFilled, outlineOf, type Picture, strokeOf } from "./picture";

const [LEFT, TOP, WIDTH, HEIGHT] = [66, 10, 420, 260];
const MOST_IN_LEGEND = 20;

function Figure({ picture }: { picture: Picture }) {
  const lines = picture.shapes.filter(({ kind, label }) => kind === "line" && label);
  const legend = lines.length <= MOST_IN_LEGEND ? lines : [];
  const size = [LEFT + WIDTH + 24, TOP + HEIGHT + 50 + 16 * legend.length];
  return (
    <svg width={size[0]} height={size[1]} viewBox={`${-LEFT} ${-TOP} ${size.join(" ")}`}>
      <title>{`${picture.y.title} by ${picture.x.title}`}</title>
      <clipPath id="box">
        <rect width={WIDTH} height={HEIGHT} />
      </clipPath>
      <rect x={-LEFT} y={-TOP} width={size[0]} height={size[1]} fill="white" />
      <g font-family="Helvetica, Arial, sans-serif" font-size="12" text-anchor="middle">
        {ticksOf(picture.x, 6).map((tick) => (
          <g key={tick} transform={`translate(${shareOf(picture.x, tick) * WIDTH})`}>
            <path d={`M0 0V${HEIGHT}`} stroke="#e4e4e4" />
            <text y={HEIGHT + 16}>{labelOf(picture.x, tick)}</text>
          </g>
        ))}
        {ticksOf(picture.y, 6).map((tick) => (
          <g key={tick} transform={`translate(0 ${(1 - shareOf(picture.y, tick)) * HEIGHT})`}>
            <path d={`M0 0H${WIDTH}`} stroke="#e4e4e4" />
            <text x="-6" y="4" text-anchor="end">
              {labelOf(picture.y, tick)}
            </text>
          </g>
        ))}
        <text x={WIDTH / 2} y={HEIGHT + 35}>
          {picture.x.title}
        </text>
        <text transform={`translate(-52 ${HEIGHT / 2}) rotate(-90)`}>{picture.y.title}</text>
        {legend.map(({ id, label, colour }, i) => (
          <g key={id} transform={`translate(0 ${HEIGHT + 52 + 16 * i})`}>
            <path d="M0 0h18" stroke={colour} stroke-width="2" />
            <text x="24" y="4" text-anchor="start">
              {shortened(label || id || "", 70)}
            </text>
          </g>
        ))}
      </g>
      <g clip-path="url(#box)" stroke-linejoin="round">
        {picture.shapes.map((shape) => (
          <path
            d={outlineOf(shape, picture, WIDTH, HEIGHT)}
            fill={isFilled(shape) ? shape.colour : "none"}
            stroke={isFilled(shape) ? "none" : shape.colour}
            stroke-width={strokeOf(shape)}
            opacity={shape.opacity}
          />
        ))}
      </g>
      <rect width={WIDTH} height={HEIGHT} fill="none" stroke="black" />
    </svg>
  );
}

export function savePicture(picture: Picture) {
  const holder = document.createElement("div");
  render(<Figure picture={picture} />, holder);
  const text = new XMLSerializer().serializeToString(holder.children[0]);
  const href = URL.createObjectURL(new Blob([text], { type: "image/svg+xml" }));
  const download = `${picture.y.title}-by-${picture.x.title}.svg`.replace(/[^\w.-]+/g, "-");
  Object.assign(document.createElement("a"), { href, download }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
