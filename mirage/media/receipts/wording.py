"""The words of receipts in English, German, French, Spanish, Italian, Dutch, Portuguese, Indonesian, Japanese and
Chinese, as patterns for text that has been ``folded``. A few more languages have their titles and totals."""

from __future__ import annotations

import re
import unicodedata

_HAN = "\u3040-\u30ff\u4e00-\u9fff"


def folded(text: str) -> str:
    """In lower case, without the accents that OCR drops, and without the spaces that spread out 合 計."""
    bare = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text.lower())).replace("\u2019", "'")
    return re.sub(f"(?<=[{_HAN}]) +(?=[{_HAN}])", "", unicodedata.normalize("NFC", bare))


def _any(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.MULTILINE)


# What a document calls itself.
_CREDIT_NOTE = (
    r"credit (?:note|memo|invoice)|(?:refund|returns?) (?:receipt|slip|note|voucher|invoice|confirmation)"
    r"|gutschrift|storno(?:rechnung|beleg)|rechnungskorrektur|(?:retouren|ruckgabe|erstattungs)(?:beleg|bon)"
    r"|facture d'avoir|note de credit|nota (?:de|di) (?:credito|abono)|factura (?:rectificativa|de abono)"
    r"|credit ?(?:nota|factuur)|retourbon|返品(?:伝票|レシート)|返金(?:明細|伝票)|退[款货貨][单單]|红字发票"
)
_NAME = (
    r"\b(?:receipt|invoice|(?:[a-z]*(?:schluss|abschlags|teil|sammel|hotel|jahres))?rechnung"
    r"|quittung|kassen(?:bon|beleg|zettel)"
    r"|facture|ticket de caisse|factura|recibo|fattura|scontrino|ricevuta|documento commerciale|factuur|kassabon"
    r"|kwitantie|fatura|(?:nota|cupom) fiscal|faktura?|kvitto|kvittering|struk|k[uw]itansi)(?![a-z])"
    r"|\b(?:rechnungs|factuur)-?n|^\W*(?:recu|beleg)\b|領収[書証]|請求書|レシート|发票|發票|收据|收據|小票|영수증"
)
_REFUND = r"refund(?:ed)?|(?:ruck)?erstattung|remboursement|reembolso|devolucion|devolucao|rimborso|terugbetaling"
_RETURN = r"return|retoure?|ruckgabe|avoir|abono|reso|estorno|storno|retur|返品|返金|退款|退货|退貨"
_NUMBERED = (
    r"[^\w\n]*(?:n[or°]?|num(?:ber|mer|ero)?|番号|号码|號碼|编号)?[^\w\n]*(?P<number>(?:[a-z]{1,4}[-/]?)?\d[\w/.-]*)"
)
TITLE = _any(_NAME, _CREDIT_NOTE)
NUMBER = _any(f"(?:{_NAME}|{_CREDIT_NOTE}|avoir)(?:r|ummer)?{_NUMBERED}")
CREDIT_NOTE = _any(_CREDIT_NOTE, r"^\W*avoir (?:sur|n\W)")
REFUND_TITLE = _any(
    rf"^\W*(?:(?:customer|sales?|card|cash|receipt|ticket de)\W+|.+ [-/] )?(?:{_REFUND}|{_RETURN})"
    rf"(?:\W+(?:receipt|copy|transaction))?(?:{_NUMBERED})?\W*$"
)
POLICY = _any(
    r"\b(?:not?(?![.:]| ?#?[a-z-]*\d)|only|within|will|may(?! \d)|if|is|are|be|as|less|keep|policy"
    r"|keine?|nur|innerhalb|erfolgt|wird|werden|pas)\b"
)
FARE = _any(r"\b(?:fare|journey|outward|depart\w*|flight|adult|class|aller|rail\w*|train|ferry)\b")
PAGE = _any(
    r"\b(?:page|seite|blatt|pagina|pag|blad|hoja|folha)\.?:? ?(\d{1,3})\b",
    r"第 ?(\d+) ?[页頁]",
    r"(\d+) ?/ ?\d+ ?ページ",
)
CONTINUED = _any(r"\b(?:continued|cont'd|fortsetzung|continuacion|continuacao|vervolg)\b|\(suite\)|続き")

# What a line calls its amount.
_TAX = (
    r"\b(?:gst|hst|tax(?:es)?|vat|mwst|ust|tva|i\.?v\.?a|btw|ppn|[csi]gst)(?![a-z])"
    r"|(?:mehrwert|umsatz)steuer|impuesto|impost[ao]|pajak|税|稅"
)
_WITH_TAX = r"\binc|\binkl|\bwith\b|\bafter\b|\bcon\b|\bcom\b|\bc/|compris|\bt\.?t\.?c\b|brutto|税込|含税|价税"
TAX = _any(_TAX)
WITH_TAX = _any(_WITH_TAX)
TOTAL = _any(
    r"t[o0]taa?[l1i]|\bto[tl][ae]l\b|\bdue\b|payable|\bto pay\b|\bnett?\b|\bamount\b|\bgross\b|\bttl\b",
    r"summe|gesamt|betrag|zu zahlen|brutto|montant|a payer|a regler|\bt\.?t\.?c\b|import[eo]\b|a pagar|[ad]a? pagare",
    r"zu uberweisen|te betalen|te voldoen|bedrag|jumlah",
    r"razem|do zap[lł]aty|\bsumma\b|att betala|\bi alt\b|celkem|toplam",
    r"合計|合计|総額|総計|总计|總計|总额|总金额|請求金?額|領収金額|お?会計|お買上|[应應實实]付|应收|합계",
)
FINAL = _any(
    r"grand|\bnett?\b|round|\brnd\b|due|payable|\bto pay\b|\bgross\b",
    r"gesamt|\bend(?:betrag|summe)|rechnungs(?:betrag|summe)|zahlbetrag|zu zahlen|a payer|a regler|a pagar|pagare",
    r"factura|fattura|documento|complessivo|te betalen|te voldoen|請求|総|[实實]付",
    _WITH_TAX,
)
PARTIAL = _any(
    r"sub(?!scri)|\bexcl|\bexc\b|\bex\.? (?:vat|gst|btw|tax)|before|\bpre-?tax|without|taxable|qty|quantity|saving",
    r"(?<!after )discount|point|weight|hours|\bdate\b|page total|total (?:this )?page|previous|\bunit",
    r"zwischen|(?<!\w)netto(?! a pagare| te betalen)|netto(?:betrag|summe)|(?:gesamt|summe)netto",
    r"\bohne\b|\bexkl|rabatt|skonto",
    r"seitensumme|steuerbetrag|verzug|\bif\b|\blate\b|retard|penalt",
    r"sous.?total|\bh\.?t\b|\bhors\b|remise|imponi?[bv][il]l?e|\bsin\b|\bsem\b|\bs/|\bsenza\b",
    r"descuento|desconto|sconto",
    r"parziale|iliquido|korting|diskon|小計|小计|税抜|不含税|対象|値引|优惠|点数",
    r"^total\b\W*\d+ ?%",
)
NET = _any(r"\bneto?\b")
PLUS_TAX = _any(rf"^(?:\+|plus|add\b|zzgl|zuzuglich).*(?:{_TAX})")
SUGGESTED = _any(r"suggested|tip guide")
COLUMNS = _any(rf"(?:\bh\.?t\b|base|net|sub|imponibile).*(?:{_TAX}).*(?:total\w*(?: \w+)?|a payer|a pagar)\W*$")
UNTAXED = _any(
    r"tva non applicable|autoliquidation|reverse.charge|§ ?19\b|kleinunternehmer|btw verlegd|exent[oa]|esente"
)
TAX_ALONE = _any(
    rf"^\W*(?:(?:tota+le?|summe|gesamt|montant|import[eo]|valor|amount)\W+"
    rf"(?:(?:of|d[eo]l?|de la) )?)?(?:sales )?(?:{_TAX})",
    r"消費税|内税|税额",
)
CARRIED = _any(
    r"carried|brought|forward|\bfwd\b|\b[bc]/f\b|running total|[uü]e?bertrag|a reporter|^\W*report\W*$|total reporte",
    r"suma (?:y sigue|anterior)|riport|transporta(?:r|do)\b|te transporteren|over te brengen|overgebracht",
    r"繰越|承前|过次页",
)
TENDERED = _any(
    r"cash|tender|paid|payment|received|accepted|deposit|visa|master|card|credit|debit",
    r"^\W*bar\b|gegeben|\bgeg\b|karte|(?<!zu )zahlung|bezahlt|especes|\bcarte\b|\bcb\b|acompte",
    r"efectivo|entregado|tarjeta",
    r"contant|pagamento|pagato|\bpin\b|betaald|dinheiro|cartao|tunai|預|現金|现金|クレジット|支付",
)
CHANGE = _any(
    r"(?<!ex)change|ruckgeld|zuruck|wechselgeld|\brendu|cambio|\bresto\b|wisselgeld|\btroco\b|kembali|釣|找零"
)
REFUNDED = _any(
    rf"^\W*(?:(?:tota+le?|amount|montant|import[eo]|cash|(?:credit |debit |master)?card|visa)\W+"
    rf"(?:\w\w\w? ){{0,2}})?(?:{_REFUND}|rembourse)"
    r"(?:\W+(?:total|amount|due|to .+))?\W*$",
    r"total (?:credit(?:ed)?|returned)\W*$|^\W*credit (?:total|amount|due)",
    r"(?:erstattungs|gutschrifts?)(?:betrag|summe)",
    r"返金(?:金?額|合計)|退款(?:金额|合计)",
)
WORDS = _any(
    r"due|net|tax|gst|vat|ttl|ttc|tva|iva|btw|ust|bar|\bht\b|\bcb\b", rf"\b[bc]/f|[{_HAN}\uac00-\ud7a3]|[^\W\d_]{{4}}"
)
TO_PAY = _any(r"\bdue\b|payable|\bto pay\b|a payer|a pagar|zu zahlen|te betalen")
COUNTS = _any(
    r"\d|#|\b(?:items?|articles?|artikel|articoli|articulos|pages?|seite|pagina|tel|n[or]|of|von|sur)\b", _NAME
)
