// A picture on the screen. uPlot has the canvas, the axes, the cursor and the dragging.
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import uPlot from "uplot";
import "uplot/dist/uPlot.min.css";
import { useStore } from "../data/store";
import { openRun, pointed } from "../data/view";
import { formatNumber, shortened } from "../format";
import { theme } from "../theme";
import { Swatch } from "../views/parts";
import { labelOf, ticksOf, valueAt } from "./axis";
import { isFilled, outlineOf, type Picture, pointsAt, strokeOf } from "./picture";

const MOST_IN_TIP = 8;

interface Props {
  picture: Picture;
  /** With nothing, to undo it. */
  onZoom?: (range?: [number, number]) => void;
}

const boxOf = ({ bbox }: uPlot) =>
  [bbox.left, bbox.top, bbox.width, bbox.height].map((length) => length / uPlot.pxRatio);

function paint(plot: uPlot, picture: Picture) {
  const { ctx } = plot;
  const [left, top, width, height] = boxOf(plot);
  ctx.save();
  ctx.scale(uPlot.pxRatio, uPlot.pxRatio);
  ctx.translate(left, top);
  ctx.beginPath();
  ctx.rect(-5, -2, width + 10, height + 4);
  ctx.clip();
  ctx.lineJoin = "bevel";
  for (const shape of picture.shapes) {
    ctx.strokeStyle = ctx.fillStyle = shape.colour;
    ctx.globalAlpha = shape.opacity ?? 1;
    ctx.lineWidth = strokeOf(shape);
    const path = new Path2D(outlineOf(shape, picture, width, height));
    if (isFilled(shape)) ctx.fill(path);
    else ctx.stroke(path);
  }
  ctx.restore();
}

function optionsFor(latest: () => Props, onCursor: (at?: [number, number]) => void): uPlot.Options {
  const style = getComputedStyle(document.body);
  const axis = (name: "x" | "y"): uPlot.Axis => ({
    stroke: style.getPropertyValue("--quiet"),
    font: `11px ${style.fontFamily}`,
    grid: { stroke: style.getPropertyValue("--grid"), width: 1 },
    ticks: { show: false },
    gap: 5,
    size: (_, labels) =>
      name === "x" ? 22 : 14 + 6.5 * Math.max(4, ...(labels ?? []).map(({ length }) => length)),
    splits: ({ width, height }) =>
      ticksOf(latest().picture[name], Math.max(name === "x" ? width / 65 : height / 32, 2)),
    filter: (_, ticks) => ticks,
    values: (_, ticks) => ticks.map((tick) => labelOf(latest().picture[name], tick)),
  });
  const scale = (name: "x" | "y"): uPlot.Scale => ({
    time: false,
    distr: latest().picture[name].log ? 3 : 1,
    range: () => latest().picture[name].range,
  });
  const zoom = (plot: uPlot) => {
    const { left, width } = plot.select;
    const at = (pixel: number) => valueAt(latest().picture.x, pixel / boxOf(plot)[2]);
    if (width > 4) latest().onZoom?.([at(left), at(left + width)]);
    plot.setSelect({ left: 0, top: 0, width: 0, height: 0 }, false);
  };
  return {
    width: 0,
    height: 0,
    padding: [8, 18, 0, 0],
    legend: { show: false },
    series: [{}, { paths: () => null, points: { show: false } }],
    axes: [axis("x"), axis("y")],
    scales: { x: scale("x"), y: scale("y") },
    cursor: {
      y: false,
      x: Boolean(latest().onZoom),
      points: { show: false },
      drag: { x: Boolean(latest().onZoom), y: false, setScale: false },
    },
    hooks: {
      draw: [(plot) => paint(plot, latest().picture)],
      setSelect: [zoom],
      setCursor: [
        ({ cursor: { left = -1, top = -1 } }) => onCursor(left < 0 ? undefined : [left, top]),
      ],
    },
  };
}

/** It lies over the canvas, so pointing at a run does not draw all the others again. */
function Highlight({ picture, plot }: { picture: Picture; plot: uPlot }) {
  const id = useStore(pointed);
  const shape = id && picture.shapes.find((one) => one.id === id);
  const [left, top, width, height] = boxOf(plot);
  if (!shape) return null;
  const d = outlineOf(shape, picture, width, height);
  return (
    <svg class="highlight" style={{ left: `${left}px`, top: `${top}px` }} {...{ width, height }}>
      <title>{id}</title>
      <rect {...{ width, height }} />
      <path d={d} stroke={shape.colour} />
    </svg>
  );
}

export function Plot(props: Props) {
  const { picture } = props;
  const holder = useRef<HTMLDivElement>(null);
  const latest = useRef(props);
  const [plot, setPlot] = useState<uPlot>();
  const [cursor, setCursor] = useState<[number, number]>();
  latest.current = props;

  useLayoutEffect(() => {
    const element = holder.current as HTMLElement;
    const size = () => ({ width: element.clientWidth, height: element.clientHeight });
    const options = { ...optionsFor(() => latest.current, setCursor), ...size() };
    const made = new uPlot(options, [picture.x.range, picture.y.range], element);
    const sizes = new ResizeObserver(() => {
      if (size().width !== made.width || size().height !== made.height) made.setSize(size());
    });
    sizes.observe(element);
    setPlot(made);
    return () => {
      sizes.disconnect();
      made.destroy();
    };
  }, [useStore(theme), picture.x.log, picture.y.log]);
  useLayoutEffect(() => plot?.setData([picture.x.range, picture.y.range]), [picture]);

  const [left, top, width, height] = plot ? boxOf(plot) : [];
  const near = cursor ? pointsAt(picture, width, height, cursor).slice(0, MOST_IN_TIP) : [];
  const [nearest] = near;
  const id = nearest?.shape.id;
  useLayoutEffect(() => {
    if (id) pointed.set(id);
    return () => void (id && pointed.set(""));
  }, [id]);

  return (
    <div class="plot">
      {/* biome-ignore lint/a11y/useKeyWithClickEvents: the table opens the same runs by keyboard. */}
      <div
        ref={holder}
        role="img"
        aria-label={`${picture.y.title} by ${picture.x.title}`}
        onClick={() => id && nearest.distance < 6 && openRun(id)}
        onDblClick={() => props.onZoom?.()}
      />
      {plot && <Highlight picture={picture} plot={plot} />}
      {nearest && cursor && (
        <>
          <i
            class="spot"
            style={{ left: `${left + nearest.left}px`, top: `${top + nearest.top}px` }}
          />
          <div
            class="tip"
            style={
              (plot?.over.getBoundingClientRect().left ?? 0) + cursor[0] > innerWidth / 2
                ? { right: `calc(100% - ${left + cursor[0] - 14}px)` }
                : { left: `${left + cursor[0] + 14}px` }
            }
          >
            <p class="quiet">
              {picture.x.title}{" "}
              {labelOf(picture.x, Number(nearest.shape.x[nearest.position].toPrecision(6)))}
            </p>
            {near
              .toSorted((a, b) => a.top - b.top)
              .map(({ shape, position }) => (
                <p key={shape.id} class={shape.id === id ? "nearest" : ""}>
                  <Swatch colour={shape.colour} />
                  <b>{formatNumber(shape.y[position])}</b>
                  <span class="quiet">{shape.note?.(position)}</span>
                  {shortened(shape.label ?? "", 48)}
                </p>
              ))}
          </div>
        </>
      )}
    </div>
  );
}
